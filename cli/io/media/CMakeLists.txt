option(AMBLE_VIDEO "Let the command read and write video, through FFmpeg (GPL in most builds)" ON)

# A module that the command loads on demand, from its own folder or from ../lib.
function(amble_media_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "SOURCES;LIBRARIES")
  add_library(${name} MODULE ${module_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE ${module_LIBRARIES})
  add_dependencies(amble_command ${name})
  install(TARGETS ${name} LIBRARY DESTINATION lib)
endfunction()

find_package(OpenCV CONFIG REQUIRED COMPONENTS core imgproc imgcodecs)
amble_media_module(amble_photos SOURCES photo_module.cc draw.cc LIBRARIES ${OpenCV_LIBS})

if(AMBLE_VIDEO)
  # FFmpeg 8 is the first whose scaler takes its settings from each frame.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET
                    libavcodec libavdevice libavformat libavutil libswscale>=9)
  amble_media_module(amble_video SOURCES video_module.cc video_reader.cc video_writer.cc
                     LIBRARIES PkgConfig::FFMPEG)
endif()
