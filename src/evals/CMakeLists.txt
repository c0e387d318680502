foreach(name IN ITEMS page.html style.css common.js text.js overview.js attempt.js main.js)
  configure_file(report/${name} ${SANDFORK_HELPER_FOLDER}/report/${name} COPYONLY)
endforeach()
foreach(name IN ITEMS sandfork_runner_guard.py sitecustomize.py)
  configure_file(runner_guard/${name} ${SANDFORK_HELPER_FOLDER}/runner_guard/${name} COPYONLY)
endforeach()

sandfork_library(evals
  SOURCES blame.cpp budget.cpp check.cpp check_kinds.cpp comparison.cpp defined_eval.cpp
          download_failure.cpp eval.cpp eval_file.cpp excerpt.cpp folders.cpp grading.cpp
          harbor_task.cpp hidden_status.cpp inspection.cpp
          intervals.cpp jobs.cpp judge.cpp junit.cpp junit_results.cpp matcher.cpp
          missing_programs.cpp outside_changes.cpp own_eval.cpp own_grading.cpp patch_files.cpp
          plan.cpp preparations.cpp python_modules.cpp regrade.cpp report.cpp report_attempt.cpp
          rewards.cpp run_archive.cpp run_check.cpp run_json.cpp runner.cpp runner_guard.cpp
          runs.cpp saved_work.cpp start.cpp statistics.cpp tally.cpp tampering.cpp tar_file.cpp
          task_file.cpp task_sandbox.cpp task_trial.cpp tool_names.cpp verdict.cpp wording.cpp
          workers.cpp
  USES sandfork_agents)
target_link_libraries(sandfork_evals
  PRIVATE sandfork_tar Boost::headers EXPAT::EXPAT fmt::fmt-header-only LibArchive::LibArchive
          PkgConfig::re2)
