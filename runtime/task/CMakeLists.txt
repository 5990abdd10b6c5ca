runberm_module(task runberm_lifecycle runberm_record)
target_include_directories(runberm_task PUBLIC ${archive_INCLUDE_DIR})
