foreach(name IN ITEMS page.html style.css common.js text.js overview.js attempt.js main.js)
  configure_file(report/${name} ${SANDFORK_HELPER_FOLDER}/report/${name} COPYONLY)
endforeach()

sandfork_library(evals
  SOURCES check.cpp check_kinds.cpp defined_eval.cpp eval.cpp harbor_task.cpp judge.cpp junit.cpp
          matcher.cpp own_eval.cpp plan.cpp regrade.cpp report.cpp run_archive.cpp run_json.cpp
          runner.cpp runs.cpp statistics.cpp tar_file.cpp task_file.cpp task_trial.cpp workers.cpp
  USES sandfork_agents)
target_link_libraries(sandfork_evals PRIVATE sandfork_tar LibArchive::LibArchive PkgConfig::re2)
target_sources(sandfork_evals
  PRIVATE comparison.cpp excerpt.cpp intervals.cpp patch_files.cpp report_attempt.cpp tally.cpp
          wording.cpp)
target_link_libraries(sandfork_evals PRIVATE Boost::headers fmt::fmt-header-only)

# What keeps an agent from grading itself.
foreach(name IN ITEMS sandfork_runner_guard.py sitecustomize.py)
  configure_file(runner_guard/${name} ${SANDFORK_HELPER_FOLDER}/runner_guard/${name} COPYONLY)
endforeach()
target_sources(sandfork_evals
  PRIVATE junit_results.cpp python_modules.cpp runner_guard.cpp tampering.cpp)
target_link_libraries(sandfork_evals PRIVATE EXPAT::EXPAT)
