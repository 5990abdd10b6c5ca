runberm_module(record runberm_policy ext::sodium)
