"""Usage: call.py ADDRESS [KEY CERTIFICATE TRUSTED]. Prints how a task answers a client."""

import pathlib
import sys

import grpc

address, *paths = sys.argv[1:]
if paths:
    key, certificate, trusted = (pathlib.Path(path).read_bytes() for path in paths)
    channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(trusted, key, certificate))
else:
    channel = grpc.insecure_channel(address)
try:
    channel.unary_unary("/tensorflow.MasterService/ListDevices")(b"", timeout=120)
    print("OK")
except grpc.RpcError as error:
    print(error.code().name)
