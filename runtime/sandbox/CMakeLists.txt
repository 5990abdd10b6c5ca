runberm_module(sandbox runberm_base ext::cap $<TARGET_NAME_IF_EXISTS:runberm_spec> $<TARGET_NAME_IF_EXISTS:runberm_policy>)
