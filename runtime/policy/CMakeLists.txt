runberm_module(policy runberm_base ext::cap $<TARGET_NAME_IF_EXISTS:runberm_spec>)
