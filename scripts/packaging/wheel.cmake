# What a wheel needs beside the program, and what auditwheel does not add by itself.
set(packaging ${CMAKE_CURRENT_LIST_DIR})
set_target_properties(layerscope PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(FILES ${packaging}/qt.conf DESTINATION bin)

set(plugins ${QT6_INSTALL_PREFIX}/${QT6_INSTALL_PLUGINS})
foreach(plugin platforms/libqxcb platforms/libqoffscreen imageformats/libqsvg iconengines/libqsvgicon
               platforminputcontexts/libcomposeplatforminputcontextplugin)
  cmake_path(GET plugin PARENT_PATH kind)
  install(PROGRAMS ${plugins}/${plugin}.so DESTINATION plugins/${kind})
endforeach()

# The manylinux policy takes these for granted, but a server without a display has none of them.
foreach(name libX11.so.6 libXext.so.6 libglib-2.0.so.0 libexpat.so.1 libICE.so.6 libSM.so.6)
  find_library(path_of_${name} ${name} REQUIRED)
  file(REAL_PATH ${path_of_${name}} real)
  install(PROGRAMS ${real} DESTINATION lib RENAME ${name})
endforeach()

install(FILES ${packaging}/fonts.conf DESTINATION fonts)
foreach(name Inter-Regular.otf Inter-Medium.otf Inter-SemiBold.otf Inter-Bold.otf DejaVuSans.ttf DejaVuSansMono.ttf)
  find_file(path_of_${name} ${name} PATHS /usr/share/fonts PATH_SUFFIXES opentype/inter truetype/dejavu REQUIRED)
  install(FILES ${path_of_${name}} DESTINATION fonts)
endforeach()
