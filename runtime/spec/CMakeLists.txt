runberm_module(spec runberm_base ext::cap)
