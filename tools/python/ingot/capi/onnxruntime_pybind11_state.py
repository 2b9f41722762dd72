# It may be imported as a part of `onnxruntime`, where a relative import would make second classes.
from ingot import CompileError, Error, InputError

EPFail = Fail = RuntimeException = Error
InvalidArgument = InputError
InvalidGraph = InvalidProtobuf = NoModel = NoSuchFile = NotImplemented = CompileError
