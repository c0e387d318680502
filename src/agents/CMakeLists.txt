# Installing and driving coding agents, on top of the provider-neutral API.
sandfork_library(agents_core FOLDERS core USES sandfork_environments)
sandfork_library(mock_model FOLDERS mock_model USES sandfork_agents_core sandfork_http)
sandfork_library(tracing FOLDERS tracing USES sandfork_api sandfork_http PRIVATE sandfork_archive)
sandfork_library(agents_install FOLDERS install
  USES sandfork_agents_core sandfork_http PRIVATE sandfork_archive)
sandfork_library(conversation FOLDERS conversation
  USES sandfork_agents_install sandfork_mock_model sandfork_tracing)
sandfork_library(agents FOLDERS adapters adapters/* USES sandfork_conversation)
sandfork_helper_files(adapters/bub bub_reporter.py)
