# Every fuzz target, briefly. The targets share the time, so the step does not grow with their number.
go run ./fuzz/run -own -total 12s -parallel "$(nproc)"
