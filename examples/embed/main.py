"""Calls a kernel from Python, with the package that `make python` builds.

    python3 main.py
"""
from pathlib import Path

import numpy as np

import streamc


def main() -> None:
    module = streamc.load(Path(__file__).with_name('peaks.kc'))
    samples = np.array([0, 3, 1, 1, 2, 1, 0, 5, 9, 4, 0.5, 0.75, 0], np.float32)

    # The output stream is a structured array of just the peaks that were found, and the result an int.
    peaks, tallest_at = module.find_peaks(1.0, samples)
    for peak in peaks:
        print(f'{peak["height"]:g} at {peak["at"]}')
    print('the tallest is at', tallest_at)


if __name__ == '__main__':
    main()
