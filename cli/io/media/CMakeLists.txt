option(AMBLE_VIDEO "Let the command read and write video, through FFmpeg (GPL in most builds)" ON)

# A module that the command loads on demand, from its own folder or from ../lib.
function(amble_media_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "SOURCES;OPENCV")
  find_package(OpenCV CONFIG REQUIRED COMPONENTS ${module_OPENCV})
  add_library(${name} MODULE ${module_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE ${OpenCV_LIBS})
  add_dependencies(amble_command ${name})
  install(TARGETS ${name} LIBRARY DESTINATION lib)
endfunction()

amble_media_module(amble_photos SOURCES photo_module.cc draw.cc OPENCV core imgproc imgcodecs)
if(AMBLE_VIDEO)
  amble_media_module(amble_video SOURCES video_module.cc OPENCV core videoio)
  # OpenCV passes on none of FFmpeg's reports of damage, so the module listens to FFmpeg's log.
  find_path(AVUTIL_INCLUDE_DIR libavutil/log.h REQUIRED)
  find_library(AVUTIL_LIBRARY avutil REQUIRED)
  target_include_directories(amble_video SYSTEM PRIVATE ${AVUTIL_INCLUDE_DIR})
  target_link_libraries(amble_video PRIVATE ${AVUTIL_LIBRARY})
endif()
