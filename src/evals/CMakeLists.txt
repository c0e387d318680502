# Running, grading and reporting evals, on top of agents.
sandfork_library(attempt FOLDERS attempt USES sandfork_agents sandfork_diff)
sandfork_library(grading FOLDERS core grading USES sandfork_attempt PRIVATE PkgConfig::re2)
sandfork_library(checks FOLDERS checks USES sandfork_grading PRIVATE EXPAT::EXPAT)
sandfork_library(formats FOLDERS formats/harbor formats/native USES sandfork_checks)
sandfork_library(evals FOLDERS report results runner
  USES sandfork_formats PRIVATE sandfork_archive Boost::headers)
foreach(library IN ITEMS grading checks formats evals)
  target_link_libraries(sandfork_${library} PRIVATE fmt::fmt-header-only)
endforeach()
sandfork_helper_files(grading runner_guard/sandfork_runner_guard.py runner_guard/sitecustomize.py)
sandfork_helper_files(report/assets INTO report
  attempt.js common.js main.js overview.js page.html style.css text.js)

# Ray links the local provider because it moves snapshots between the stores of its nodes.
sandfork_library(ray FOLDERS ray USES sandfork_evals sandfork_local)
target_compile_definitions(sandfork_ray PRIVATE SANDFORK_VERSION="${PROJECT_VERSION}")
