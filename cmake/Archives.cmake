# What `cpack` makes of the install: an archive that works wherever it is unpacked, and a Debian package.

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
endif()
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gizgpu maintainers" CACHE STRING "Who answers for the packages")
set(CPACK_PACKAGE_VENDOR ${PROJECT_NAME})
set(CPACK_PACKAGE_FILE_NAME ${PROJECT_NAME}-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "The libraries and headers, a plugin for each vendor, and the gizgpu command.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SOURCE_GENERATOR "")

find_program(GIZGPU_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(GIZGPU_FILE_COMMAND file)
if(NOT CMAKE_CROSSCOMPILING AND GIZGPU_DPKG_SHLIBDEPS AND GIZGPU_FILE_COMMAND)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # Users link the static core with it.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libyaml-cpp-dev, libminizip-dev, zlib1g-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libllvm21 | libllvm20 | libllvm19 | libllvm18 | libllvm17t64 | libllvm16 | libllvm15")
endif()

include(CPack)
