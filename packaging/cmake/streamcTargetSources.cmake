# streamc_target_sources(TARGET [PRIVATE|PUBLIC] FILE...
#     [CPU NAME...] [PREFIX P] [DEFINES NAME=VALUE...] [LANES N] [BLOCKS] [ON gpu] [INCLUDE_DIRECTORIES DIR...]
#     [HEADER NAME | NO_HEADER] [OPTIONS WORD...])
#
# Builds each file into an object of the target, and a header that the target can include. docs/shipping.md describes
# the options. What is made lies in the target's binary directory, under TARGET.streamc:
#
#     objects/dsp/fir.h.o    named for the header, which is unique within the target
#     include/dsp/fir.h      named for the source, dsp/fir.kc
#     short/fir.h            includes that header, so that its folder may be left out

cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.31)

# Adds to the caller's `words`. A generator expression may come to several values, or to none.
function(_streamc_append_option flag value)
    if(value MATCHES "^\\$<")
        list(APPEND words "$<$<NOT:$<STREQUAL:${value},>>:${flag}$<JOIN:${value},$<SEMICOLON>${flag}>>")
    else()
        list(APPEND words "${flag}${value}")
    endif()
    set(words "${words}" PARENT_SCOPE)
endfunction()

# The words that follow `streamc build FILE`, from the caller's parsed arguments.
function(_streamc_options result)
    set(words "")
    if(NOT DEFINED arg_CPU AND NOT arg_OPTIONS MATCHES "(^|;)--cpu[=;]")
        # streamc's own default is the CPU that builds, whose code might not run where it is shipped.
        if(STREAMC_CPU)
            set(arg_CPU "${STREAMC_CPU}")
        elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
            set(arg_CPU aarch64)
        elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|x86-64|amd64|AMD64|)$")
            set(arg_CPU portable)
        else()
            message(FATAL_ERROR "streamc makes objects for x86-64 and AArch64, not for ${CMAKE_SYSTEM_PROCESSOR}")
        endif()
    endif()

    if(DEFINED arg_CPU)
        list(JOIN arg_CPU "," cpus)
        list(APPEND words --cpu "${cpus}")
    endif()
    if(NOT "${arg_PREFIX}" STREQUAL "")
        list(APPEND words --prefix "${arg_PREFIX}")
    endif()
    if(NOT "${arg_LANES}" STREQUAL "")
        list(APPEND words --lanes "${arg_LANES}")
    endif()
    if(arg_ON)
        list(APPEND words --on "${arg_ON}")
    endif()
    if(arg_BLOCKS)
        list(APPEND words --blocks)
    endif()

    foreach(define IN LISTS arg_DEFINES)
        _streamc_append_option(-D "${define}")
    endforeach()
    foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
        if(NOT folder MATCHES "^\\$<")
            cmake_path(ABSOLUTE_PATH folder NORMALIZE)
        endif()
        _streamc_append_option(-I "${folder}")
    endforeach()

    set(${result} ${words} ${arg_OPTIONS} PARENT_SCOPE)
endfunction()

# A source in C gets the target's macros and include directories, as its callers do: otherwise a struct might have two
# layouts. The call's own options count first. The headers that streamc writes are left out, since one is made from it.
function(_streamc_options_for_c result target options)
    set(words "")
    _streamc_append_option(-D "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
    list(APPEND words ${options})
    _streamc_append_option(-I "$<FILTER:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,EXCLUDE,[.]streamc/(include|short)>")
    set(${result} "${words}" PARENT_SCOPE)
endfunction()

# A source's path from the target's source directory, or from its binary one, with the ending .h. `..` becomes `__`.
function(_streamc_header_name result target source)
    get_target_property(base ${target} BINARY_DIR)
    get_target_property(source_dir ${target} SOURCE_DIR)
    cmake_path(IS_PREFIX base "${source}" is_generated)
    if(NOT is_generated)
        set(base "${source_dir}")
    endif()

    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${base}" OUTPUT_VARIABLE name)
    cmake_path(REPLACE_EXTENSION name LAST_ONLY .h)
    string(REPLACE "../" "__/" name "${name}")
    set(${result} "${name}" PARENT_SCOPE)
endfunction()

function(_streamc_claim_name target name)
    get_property(taken TARGET ${target} PROPERTY _STREAMC_NAMES)
    if(name IN_LIST taken)
        message(FATAL_ERROR "streamc_target_sources: ${target} has a source for ${name} already; name another with HEADER")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY _STREAMC_NAMES "${name}")
endfunction()

# Lets "fir.h" stand for "dsp/fir.h". If two folders have that name, including it is an error and not a guess. Later
# calls may still add the second, so the text is kept in a property until the build system is generated.
function(_streamc_add_short_name target root name)
    cmake_path(GET name FILENAME short)
    string(HEX "${short}" key)
    get_property(earlier TARGET ${target} PROPERTY _STREAMC_SHORT_${key})

    if(earlier)
        set(text "#error \"several sources give ${short}; include one with its folder, as in ${name}\"")
    else()
        set(text "#include \"../include/${name}\"")
        file(GENERATE OUTPUT "${root}/short/${short}" CONTENT "$<TARGET_PROPERTY:${target},_STREAMC_SHORT_${key}>\n")
    endif()
    set_property(TARGET ${target} PROPERTY _STREAMC_SHORT_${key} "${text}")
endfunction()

# streamc's depfile names what the source imports or includes.
function(_streamc_add_command source kind output depfile options)
    cmake_path(GET output PARENT_PATH output_dir)
    cmake_path(GET depfile PARENT_PATH depfile_dir)
    cmake_path(RELATIVE_PATH output BASE_DIRECTORY "${CMAKE_BINARY_DIR}" OUTPUT_VARIABLE shown)

    add_custom_command(OUTPUT "${output}"
        COMMAND "${CMAKE_COMMAND}" -E make_directory "${output_dir}" "${depfile_dir}"
        COMMAND streamc::compiler build "${source}" --emit ${kind} -o "${output}" --depfile "${depfile}" ${options}
        COMMAND "${CMAKE_COMMAND}" "-DDEPFILE=${depfile}" -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/streamcPlainDepfile.cmake"
        DEPENDS "${source}" streamc::compiler
        DEPFILE "${depfile}"
        COMMENT "Building streamc ${kind} ${shown}"
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

function(_streamc_attach target objects headers)
    # The language tells CMake how to link a target that has no other source.
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
    list(SORT languages)
    list(POP_FRONT languages language)
    set_source_files_properties(${objects} TARGET_DIRECTORY ${target} PROPERTIES EXTERNAL_OBJECT TRUE LANGUAGE "${language}")
    set_source_files_properties(${objects} ${headers} TARGET_DIRECTORY ${target} PROPERTIES GENERATED TRUE)
    target_sources(${target} PRIVATE ${objects} ${headers})

    # A custom command serves only the targets of its own directory.
    string(SHA1 key "${objects}")
    string(SUBSTRING ${key} 0 8 key)
    get_target_property(binary_dir ${target} BINARY_DIR)
    if(NOT binary_dir STREQUAL CMAKE_CURRENT_BINARY_DIR)
        add_custom_target(${target}_streamc_${key} DEPENDS ${objects} ${headers})
        add_dependencies(${target} ${target}_streamc_${key})
    endif()

    # An object library passes on only what CMake itself has compiled, so those that link it get these as sources.
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "OBJECT_LIBRARY")
        add_library(${target}_streamc_objects_${key} OBJECT IMPORTED GLOBAL)
        set_target_properties(${target}_streamc_objects_${key} PROPERTIES IMPORTED_OBJECTS "${objects}")
        target_sources(${target} INTERFACE "$<BUILD_INTERFACE:$<TARGET_OBJECTS:${target}_streamc_objects_${key}>>")
    endif()
endfunction()

# Before glibc 2.34, threads and dlopen have libraries of their own. target_link_libraries would fix which of its two
# forms the caller may use for this target, so the properties are set directly.
function(_streamc_link_system_libraries target options)
    set(libraries -pthread)
    if(options MATCHES "(^|;)--on[=;]gpu")
        list(APPEND libraries ${CMAKE_DL_LIBS})
    endif()

    get_target_property(type ${target} TYPE)
    foreach(library IN LISTS libraries)
        set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${library})
        if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
            set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:${library}>")
        endif()
    endforeach()
endfunction()

function(streamc_target_sources target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "PRIVATE;PUBLIC;BLOCKS;NO_HEADER" "PREFIX;LANES;ON;HEADER"
                          "CPU;DEFINES;INCLUDE_DIRECTORIES;OPTIONS")
    list(LENGTH arg_UNPARSED_ARGUMENTS count)
    list(FILTER arg_KEYWORDS_MISSING_VALUES INCLUDE REGEX "^(PREFIX|LANES|ON|HEADER|CPU)$")
    if(TARGET ${target})
        get_target_property(type ${target} TYPE)
    endif()

    if(NOT TARGET ${target} OR NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
        message(FATAL_ERROR "streamc_target_sources: ${target} is not an executable or a library that has objects")
    elseif(count EQUAL 0)
        message(FATAL_ERROR "streamc_target_sources: no source is named; they come before the options")
    elseif(arg_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "streamc_target_sources: ${arg_KEYWORDS_MISSING_VALUES} needs a value")
    elseif(arg_HEADER AND (count GREATER 1 OR arg_NO_HEADER))
        message(FATAL_ERROR "streamc_target_sources: HEADER is for one source, and does not go with NO_HEADER")
    elseif(arg_HEADER MATCHES "^/|(^|/)\\.\\./")
        message(FATAL_ERROR "streamc_target_sources: HEADER is the name to include, such as dsp/fir.h, not ${arg_HEADER}")
    endif()

    _streamc_options(options)
    get_target_property(root ${target} BINARY_DIR)
    string(APPEND root "/${target}.streamc")
    set(objects "")
    set(headers "")

    foreach(source IN LISTS arg_UNPARSED_ARGUMENTS)
        cmake_path(ABSOLUTE_PATH source NORMALIZE)
        if(arg_HEADER)
            set(name "${arg_HEADER}")
        else()
            _streamc_header_name(name ${target} "${source}")
        endif()
        _streamc_claim_name(${target} "${name}")

        set(words "${options}")
        if(source MATCHES "[.]c$")
            _streamc_options_for_c(words ${target} "${options}")
        endif()

        set(stem "${root}/objects/${name}")
        _streamc_add_command("${source}" obj "${stem}.o" "${stem}.o.d" "${words}")
        list(APPEND objects "${stem}.o")
        if(NOT arg_NO_HEADER)
            _streamc_add_command("${source}" header "${root}/include/${name}" "${stem}.d" "${words}")
            _streamc_add_short_name(${target} "${root}" "${name}")
            list(APPEND headers "${root}/include/${name}")
        endif()
    endforeach()

    _streamc_attach(${target} "${objects}" "${headers}")
    _streamc_link_system_libraries(${target} "${options}")

    set(scope PRIVATE)
    if(arg_PUBLIC)
        set(scope PUBLIC)
    endif()
    target_include_directories(${target} ${scope} "$<BUILD_INTERFACE:${root}/include>" "$<BUILD_INTERFACE:${root}/short>")
    set_property(TARGET ${target} APPEND PROPERTY STREAMC_HEADERS ${headers})
endfunction()

cmake_policy(POP)
