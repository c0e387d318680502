#include "apps/cli/commands.hpp"
#include "apps/cli/network_options.hpp"

namespace sandfork::cli {

CommandSpecs serve_commands() {
  return {
      {.name = "serve",
       .help = "Serve E2B's API, and print the variables with which its SDKs use it",
       .parameters =
           {{"--listen", "ADDRESS:PORT", "Where to listen (default: 127.0.0.1:7328)"},
            {"--domain", "NAME[:PORT]", "What clients call this machine (default: localhost)"},
            {"--tls-cert", "FILE", "Use TLS, with this chain of PEM certificates"},
            {"--tls-key", "FILE", "The certificate's key"},
            {.name = "--insecure", .help = "Let other machines connect without TLS"},
            {"--max-sandboxes", "N", "How many may be live at once (default: 128)"},
            {"--max-connections", "N",
             "How many may be open, beside a reserve for control (default: 512)"},
            {"--build-timeout", "DURATION", "How long a template's build may take (default: 1h)"},
            {"--state", "DIR", "For the key and the records (default: serve, in the store)"},
            trust_host_ca_flag()},
       .is_heavy = true}};
}

}  // namespace sandfork::cli
