runberm_module(base ext::yajl ${CMAKE_DL_LIBS})
