# cmake -DDEPFILE=FILE -P this: rewrites one of streamc's depfiles, which are for make itself, as CMake reads them.

cmake_policy(VERSION 3.20...3.31)
file(READ "${DEPFILE}" rules)

# The later lines are empty rules for the imports. CMake needs none, and 3.22 cannot parse them.
string(REGEX MATCH "^[^\n]*\n" rule "${rules}")

# With these escapes, a project under a folder such as `label=linux` would never see its imports change.
string(REPLACE "$(strip =)" "=" rule "${rule}")
string(REGEX REPLACE "\\\\([%:|*?[])" "\\1" rule "${rule}")

file(WRITE "${DEPFILE}" "${rule}")
