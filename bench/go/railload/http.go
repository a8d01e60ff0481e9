package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
)

// One request at a time, without net/http's client, which costs more than lastro does to answer.
type connection struct {
	socket net.Conn
	reader *bufio.Reader
}

type caller struct {
	path   string
	status int
	idle   chan *connection
}

func newCaller(path string, status int) *caller {
	return &caller{path, status, make(chan *connection, *window)}
}

func (c *caller) connect() *connection {
	select {
	case open := <-c.idle:
		return open
	default:
		socket, err := net.Dial("tcp", *address)
		check(err)
		return &connection{socket, bufio.NewReader(socket)}
	}
}

// post repeats a call that is answered with 503, as a caller should, and returns the answer.
func (c *caller) post(item int, body []byte) []byte {
	open := c.connect()
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: lastro\r\nAuthorization: Bearer %s\r\n"+
		"Idempotency-Key: %x-%d\r\nContent-Length: %d\r\n\r\n%s",
		c.path, *token, *seed, item, len(body), body)
	for tries := 1; ; tries++ {
		_, err := open.socket.Write(request)
		check(err)
		response, err := http.ReadResponse(open.reader, nil)
		check(err)
		answer := make([]byte, response.ContentLength)
		_, err = io.ReadFull(response.Body, answer)
		check(err)
		if response.StatusCode == c.status {
			select {
			case c.idle <- open:
			default:
				check(open.socket.Close())
			}
			return answer
		}
		if response.StatusCode != http.StatusServiceUnavailable || tries == 100 {
			log.Fatalf("%s: %d %s", c.path, response.StatusCode, answer)
		}
	}
}
