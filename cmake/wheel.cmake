# What a wheel holds beside the extension and the command.

if(SKBUILD_PROJECT_NAME STREQUAL amble_host)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/amble/ DESTINATION . PATTERN __pycache__ EXCLUDE)
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/host/redirect.py
          DESTINATION ${SKBUILD_PLATLIB_DIR} RENAME amble.py)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()

# packaging/toolchain.cmake names a folder with the licence of each library that it links.
if(AMBLE_BUNDLED_LICENSES)
  file(GLOB licences ${AMBLE_BUNDLED_LICENSES}/*)
  if(AMBLE_HOST_ONLY)
    list(FILTER licences EXCLUDE REGEX "/(onnx|onnxruntime|protobuf)$")
  endif()
  install(DIRECTORY ${licences} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
endif()
