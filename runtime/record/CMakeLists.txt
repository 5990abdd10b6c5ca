runberm_module(record runberm_policy)
