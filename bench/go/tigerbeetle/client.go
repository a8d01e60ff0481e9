// Package tigerbeetle gives goroutines a blocking, shared session on TigerBeetle's official client
// library: the same libtb_client.so that lastro loads, so that a comparison holds it equal. Each
// call is one packet, and the library merges the packets that wait behind a request.
package tigerbeetle

/*
#cgo LDFLAGS: -L${SRCDIR}/../../../build -ltb_client -Wl,-rpath,$ORIGIN/..
#include <stdlib.h>
#include "ledger/tigerbeetle/client_library.h"

int tb_client_init(struct tb_client *client, const void *cluster_id, const char *addresses,
                   uint32_t addresses_length, uintptr_t context, void *completion);
int tb_client_submit(struct tb_client *client, struct tb_packet *packet);
void completed(uintptr_t context, struct tb_packet *packet, uint64_t timestamp, void *reply,
               uint32_t size);
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// Client is one session, safe for any number of goroutines. It lasts as long as the process.
type Client struct {
	handle *C.struct_tb_client
}

// A call begins with its packet, which is how the library's callback finds it.
type call struct {
	packet C.struct_tb_packet
	reply  chan []byte
}

var calls = sync.Pool{New: func() any { return &call{reply: make(chan []byte, 1)} }}

// Open starts a session with cluster 0 at the comma-separated addresses.
func Open(addresses string) (*Client, error) {
	text := C.CString(addresses)
	defer C.free(unsafe.Pointer(text))
	handle := (*C.struct_tb_client)(C.malloc(C.sizeof_struct_tb_client))
	var cluster [16]C.uint8_t
	status := C.tb_client_init(handle, unsafe.Pointer(&cluster), text, C.uint32_t(len(addresses)), 0, C.completed)
	if status != 0 {
		return nil, fmt.Errorf("the client library did not start: status %d", status)
	}
	return &Client{handle}, nil
}

//export completed
func completed(context C.uintptr_t, packet *C.struct_tb_packet, timestamp C.uint64_t, reply unsafe.Pointer, size C.uint32_t) {
	(*call)(unsafe.Pointer(packet)).reply <- C.GoBytes(reply, C.int(size))
}

func exchange[Result, Event any](client *Client, operation C.uint8_t, events []Event) ([]Result, error) {
	if len(events) == 0 {
		return nil, nil
	}
	pending := calls.Get().(*call)
	defer calls.Put(pending)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(pending)
	pinner.Pin(&events[0])
	pending.packet = C.struct_tb_packet{
		data:      unsafe.Pointer(&events[0]),
		data_size: C.uint32_t(uintptr(len(events)) * unsafe.Sizeof(events[0])),
		operation: operation,
	}
	if C.tb_client_submit(client.handle, &pending.packet) != 0 {
		return nil, errors.New("the session has ended")
	}
	reply := <-pending.reply
	if pending.packet.status != 0 {
		return nil, fmt.Errorf("the request failed: packet status %d", pending.packet.status)
	}
	var result Result
	first := (*Result)(unsafe.Pointer(unsafe.SliceData(reply)))
	return unsafe.Slice(first, len(reply)/int(unsafe.Sizeof(result))), nil
}

// CreateTransfers returns one result for each transfer.
func (client *Client) CreateTransfers(transfers []Transfer) ([]CreateResult, error) {
	return exchange[CreateResult](client, 147, transfers)
}

// LookupAccounts returns the accounts that exist, in order.
func (client *Client) LookupAccounts(ids []Uint128) ([]Account, error) {
	return exchange[Account](client, 140, ids)
}
