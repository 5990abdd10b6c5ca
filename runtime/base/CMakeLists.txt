# libsodium is for record/. It is named here so that it is linked after us: its archive has a decode_string too.
runberm_module(base ext::yajl ext::sodium ${CMAKE_DL_LIBS})
