# The metadata in a TFLite file has a schema of its own, which its makers publish in MediaPipe's
# package. That package is large, so Amble's takes just these two generated modules from it.
function(amble_copy_tflite_schemas package)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "from importlib.metadata import distribution as d; print(d('mediapipe').locate_file(''))"
    OUTPUT_VARIABLE site OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT site)
    message(FATAL_ERROR "The schema of TFLite's metadata is missing; install it with "
                        "`${Python_EXECUTABLE} -m pip install --no-deps mediapipe`")
  endif()
  set(folder ${site}/mediapipe/tasks/metadata)
  configure_file(${folder}/metadata_schema_py_generated.py ${package}/_metadata_schema.py COPYONLY)
  configure_file(${folder}/object_detector_metadata_schema_py_generated.py
                 ${package}/_detector_schema.py COPYONLY)
  if(SKBUILD)
    install(FILES ${package}/_metadata_schema.py ${package}/_detector_schema.py DESTINATION .)
  endif()
endfunction()
