"""usage: SANDFORK_PROGRAM=PATH serve.py SERVICE

Prints its URL and the variables for a client, as a line of JSON, and serves until stdin ends.
"""

import importlib
import json
import sys
import threading

service = importlib.import_module(sys.argv[1]).Service()
threading.Thread(target=service.server.serve_forever, daemon=True).start()
print(json.dumps({"url": service.url, "key": service.key, "variables": service.variables()}))
sys.stdout.flush()
try:
    sys.stdin.read()
finally:
    service.close()
