# Third-party libraries.

# runberm_library(NAME HEADER PACKAGE [ARCHIVE]) defines the target ext::NAME.
# Each shared library adds about 0.1 ms to every exec, so one on the start path names its static ARCHIVE.
function(runberm_library name header package)
  set(candidates ${name})
  if(RUNBERM_STATIC_LIBS AND ARGC GREATER 3)
    list(PREPEND candidates ${ARGV3})
  endif()
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY NAMES ${candidates})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "lib${name} is missing: install ${package}, or run scripts/install-deps build")
  endif()
  add_library(ext::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(ext::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

runberm_library(yajl yajl/yajl_parse.h libyajl-dev libyajl_s.a)
runberm_library(cap sys/capability.h libcap-dev libcap.a)
runberm_library(sodium sodium.h libsodium-dev libsodium.a)

# Loaded on first use (base/library.h): the runtime needs only their headers.
runberm_library(archive archive.h libarchive-dev)
runberm_library(seccomp seccomp.h libseccomp-dev)
runberm_library(selinux selinux/selinux.h libselinux1-dev)
runberm_library(apparmor sys/apparmor.h libapparmor-dev)
