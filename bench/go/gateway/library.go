package main

// The official module bundles a client library of its own release, which an older cluster evicts.
// These flags come first, so the module calls the library that lastro loads instead: the comparison
// holds the library equal, and runs on any cluster that lastro does. With libc ahead of it too, no
// symbol is left for the bundled archive to supply.

// #cgo LDFLAGS: -L${SRCDIR}/../../../build -ltb_client -lc -Wl,-rpath,$ORIGIN/..
import "C"
