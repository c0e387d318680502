// The image helper program, which imports, exports, builds, pulls and pushes. It is separate from
// the other helpers because libarchive is slow to load.

#include "local/common/isolation/user_namespace.hpp"
#include "local/image_helper/protocol.hpp"
#include "local/image_helper/requests.hpp"

namespace sandfork::images {
namespace {

void serve(const std::string& own_path, Channel& client, const store::Store& store) {
  store::ProgressReporter reporter(client);
  const auto answer = [&](const auto& record) { client.send(Imported{records::to_text(record)}); };
  const Frame frame = client.receive();
  if (frame.is<BuildDefault>()) {
    answer(build_default(store, own_path, frame.as<BuildDefault>().name, reporter));
  } else if (frame.is<Pull>()) {
    answer(pull(store, frame.as<Pull>(), reporter));
  } else if (frame.is<Push>()) {
    client.send(Pushed{push(store, frame.as<Push>(), reporter)});
  } else if (frame.is<ShareSnapshot>()) {
    client.send(SnapshotShared{share_snapshot(store, frame.as<ShareSnapshot>(), reporter).text()});
  } else if (frame.is<Fetch>()) {
    fetch(store, frame.as<Fetch>().id, reporter);
    client.send(Done{});
  } else if (frame.is<Save>()) {
    client.send(Done{}, {save(store, frame.as<Save>(), reporter).get()});
  } else if (frame.is<Build>()) {
    answer(build(store, frame.as<Build>(), reporter));
  } else {
    isolation::continue_in_outer_namespace(store.ids());
    const Fd file = client.take_fd();
    if (frame.is<ExportSnapshot>()) {
      export_snapshot(store, frame.as<ExportSnapshot>(), file, reporter);
      client.send(Done{});
    } else if (frame.is<ImportSnapshot>()) {
      answer(import_snapshot(store, file.get(), frame.as<ImportSnapshot>(), reporter));
    } else {
      const auto request = frame.as<Import>();
      answer(import_image(store, file.get(), request.path, {.name = request.name, .user = "root"},
                          reporter));
    }
  }
}

}  // namespace
}  // namespace sandfork::images

int main(int /*argc*/, char** argv) {
  using namespace sandfork;
  return store::run_helper(
      [&](Channel& client, const store::Store& store) { images::serve(argv[0], client, store); });
}
