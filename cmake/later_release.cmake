# Unpacks a package of headers from a later release of this distribution, which comes from the same mirror and is
# checked against the same keys. With sources and lists of its own, apt changes nothing outside FOLDER.
function(unpack_from_later_release package own_release later_release component folder)
  execute_process(COMMAND apt-get indextargets --no-release-info --format "$(REPO_URI)" "Release: ${own_release}"
                  OUTPUT_VARIABLE mirrors)
  string(REGEX MATCH "[^\n]+" mirror "${mirrors}")
  file(MAKE_DIRECTORY ${folder}/lists/partial)
  file(WRITE ${folder}/later.list "deb ${mirror} ${later_release} ${component}\n")
  set(apt apt-get -qq -o Dir::Etc::SourceList=${folder}/later.list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=${folder}/lists
          -o Dir::Cache=${folder} -o Debug::NoLocking=1)
  message(STATUS "Unpacking ${package} of ${later_release} into ${folder}")
  execute_process(COMMAND ${apt} update WORKING_DIRECTORY ${folder})
  execute_process(COMMAND ${apt} download ${package} WORKING_DIRECTORY ${folder})
  file(GLOB archives ${folder}/${package}_*.deb)
  foreach(archive IN LISTS archives)
    execute_process(COMMAND dpkg-deb --extract ${archive} ${folder})
  endforeach()
  file(REMOVE_RECURSE ${folder}/lists)
endfunction()
