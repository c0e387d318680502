configure_file(bub_reporter.py ${SANDFORK_HELPER_FOLDER}/bub_reporter.py COPYONLY)

sandfork_library(agents
  SOURCES access.cpp agent.cpp agent_process.cpp agent_table.cpp ai_sdk_result.cpp
          ai_sdk_endings.cpp
          attempt_record.cpp bub.cpp bub_exchange.cpp carry_over.cpp claude_code.cpp claude_exchange.cpp
          claude_frames.cpp codex.cpp codex_exchange.cpp codex_items.cpp command_agent.cpp
          config_file.cpp converters.cpp dialogue.cpp ending.cpp event_json.cpp events.cpp experiment.cpp
          front_matter.cpp host_program.cpp installation.cpp make_event.cpp
          marketplaces.cpp mask.cpp mcp.cpp model_wire.cpp otlp.cpp packages.cpp patch_text.cpp proceedings.cpp
          recording.cpp repository.cpp run_agent.cpp script.cpp site.cpp skills.cpp
          stand_in_model.cpp trace_receiver.cpp ui_message.cpp ui_message_stream.cpp
          change_recorder.cpp host_copy.cpp patch_series.cpp tree_listing.cpp workspace_copies.cpp
          api_failure.cpp codex_login.cpp excerpt.cpp login.cpp model_watch.cpp
  USES sandfork_diff sandfork_environment sandfork_http sandfork_json)
target_link_libraries(sandfork_agents PRIVATE LibArchive::LibArchive)
