include(GNUInstallDirs)
set(packaging ${CMAKE_CURRENT_LIST_DIR})
set(share ${CMAKE_INSTALL_DATADIR})

install(FILES ${packaging}/layerscope.desktop DESTINATION ${share}/applications)
install(FILES ${packaging}/layerscope.xml DESTINATION ${share}/mime/packages)
install(FILES ${packaging}/app.layerscope.Layerscope.metainfo.xml DESTINATION ${share}/metainfo)
install(FILES resources/icons/layerscope.svg DESTINATION ${share}/icons/hicolor/scalable/apps)
install(FILES README.md DESTINATION ${share}/doc/layerscope)
install(FILES LICENSE DESTINATION ${share}/doc/layerscope RENAME copyright)
install(DIRECTORY docs DESTINATION ${share}/doc/layerscope)

# The program prints its own manual and completion, so they cannot fall behind its options.
function(install_manual form file destination)
  set(made ${PROJECT_BINARY_DIR}/manual/${file})
  install(CODE "file(MAKE_DIRECTORY \"${PROJECT_BINARY_DIR}/manual\")
                execute_process(COMMAND \"$<TARGET_FILE:layerscope>\" manual ${form} OUTPUT_FILE \"${made}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${made} DESTINATION ${destination})
endfunction()
install_manual(man layerscope.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_manual(bash layerscope ${share}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME layerscope)
set(CPACK_PACKAGE_CONTACT "The Layerscope project")
set(CPACK_PACKAGE_DESCRIPTION "Opens a TensorFlow Lite, ONNX or ExecuTorch model, shows what an accelerator takes, steps through
it, names the layer that ruined the accuracy, and exports a report.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Plugins and fonts are loaded at run time, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "qt6-qpa-plugins, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-inter")
include(CPack)
