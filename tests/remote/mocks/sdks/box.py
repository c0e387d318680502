# pip install boat-sdk==1.13.0
import os

import boat_sdk
from boat_sdk import boat_helpers as helpers

settings = boat_sdk.Configuration(
    host=os.environ["BOAT_BASE_URL"], access_token=os.environ["BOAT_API_KEY"]
)
api = boat_sdk.BoatApi(boat_sdk.ApiClient(settings))
name = api.create(create_sandbox_request=boat_sdk.CreateSandboxRequest()).sandbox.id
helpers.wait_until_ready(api, name, poll_interval_seconds=0.05)
helpers.write_text(api, name, "/tmp/in", "written")
done = helpers.exec_command(api, name, "tr a-z A-Z </tmp/in >/tmp/out; printf ran").actual_instance

# The SDK checks each reply against its models, so these test the mock service's other routes.
assert [each.id for each in api.sandboxes().sandboxes] == [name]
api.update(name, boat_sdk.UpdateSandboxRequest(ttl_seconds=60))
assert api.host_port(name, boat_sdk.HostPortRequest(port=8000)).is_protected
api.save_saved_snapshot(boat_sdk.SavedSnapshotSaveRequest(sandbox_id=name, name="saved"))
while api.get_saved_snapshot("saved").snapshot.status == "saving":
    pass
api.delete_saved_snapshot("saved")

print(done.stdout, helpers.read_text(api, name, "/tmp/out"))
api.stop(name)
while api.get(name).sandbox.stop.status != "completed":
    pass
api.resume(name)
helpers.stop_and_remove(api, name, delete=True)
