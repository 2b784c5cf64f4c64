# The installed package and its CPack archive. The emulator travels as source, so nothing has to be
# built first, and one package serves every compiler.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

block()
  set(destination ${CMAKE_INSTALL_DATADIR}/cmake/cohort)

  install(DIRECTORY include/ TYPE INCLUDE PATTERN ".*" EXCLUDE)
  install(DIRECTORY library/emulator DESTINATION ${destination} PATTERN ".*" EXCLUDE)
  install(FILES cmake/package/gpu_languages.cmake cmake/package/probe_gfx1250.cmake
          DESTINATION ${destination})
  install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cohort)
  install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/cohort)
  install(TARGETS cohort EXPORT cohort INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT cohort NAMESPACE cohort:: FILE cohort-targets.cmake DESTINATION ${destination})

  # The precompiled convolution joins if it has been built.
  if(TARGET cohort_conv_instances)
    install(FILES $<TARGET_FILE:cohort_conv_instances> TYPE LIB OPTIONAL)
  endif()

  configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/cohort-config.cmake.in
    package_files/cohort-config.cmake INSTALL_DESTINATION ${destination}
    PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
  write_basic_package_version_file(package_files/cohort-config-version.cmake
    COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/package_files/ DESTINATION ${destination})
endblock()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME cohort-${PROJECT_VERSION})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.(git|deps|cache|mypy_cache|ruff_cache)(/|$)" /__pycache__/
      "^${PROJECT_SOURCE_DIR}/build/" "^${PROJECT_BINARY_DIR}/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
