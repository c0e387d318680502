"""usage: SANDFORK_PROGRAM=PATH serve.py SERVICE

Prints its URL and the variables for a client, as a line of JSON, and serves until stdin ends.
"""

import importlib
import json
import sys
import threading

stand_in = importlib.import_module(sys.argv[1]).Service()
threading.Thread(target=stand_in.server.serve_forever, daemon=True).start()
print(json.dumps({"url": stand_in.url, "key": stand_in.key, "variables": stand_in.variables()}))
sys.stdout.flush()
try:
    sys.stdin.read()
finally:
    stand_in.close()
