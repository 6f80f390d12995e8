# With -DCMAKE_UNITY_BUILD=ON each folder is compiled as one file, which makes a build from nothing much quicker.
# Larger units spend still less on headers, but they make every edit slow, so they are for the checks.
set(large_units "trial|workflow|report|cli" "engines|device|schedule|memory|timing|rehearse|answer|solve" "config|explain"
                "os|model|card")

function(group_into_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(unit ${folder} NAME)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR}/planner ${source})
    foreach(folders IN LISTS large_units)
      if(PLAN_LARGE_UNITS AND path MATCHES "^(${folders})/")
        string(MAKE_C_IDENTIFIER ${folders} unit)
      endif()
    endforeach()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
