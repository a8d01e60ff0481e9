// The webhook endpoint of ./dev bench events. It shares the machine with the senders, so it reads
// just enough HTTP for the two of them. It checks every signature and counts distinct ids; a GET
// reports the tally.
package main

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type tally struct {
	lock     sync.Mutex
	ids      map[string]struct{}
	Requests int   `json:"requests"`
	Verified int   `json:"verified"` // Distinct ids with a good signature.
	FirstNs  int64 `json:"first_ns"`
	LastNs   int64 `json:"last_ns"`
}

func (t *tally) add(id []byte, verified bool) {
	t.lock.Lock()
	defer t.lock.Unlock()
	t.LastNs = time.Now().UnixNano()
	if t.Requests++; t.Requests == 1 {
		t.FirstNs = t.LastNs
	}
	if verified {
		t.ids[string(id)] = struct{}{}
		t.Verified = len(t.ids)
	}
}

func (t *tally) report(out io.Writer) {
	t.lock.Lock()
	defer t.lock.Unlock()
	body, _ := json.Marshal(t)
	fmt.Fprintf(out, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

type request struct {
	isPost                         bool
	id, timestamp, signature, body []byte
}

func (r *request) read(in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	r.isPost = bytes.HasPrefix(line, []byte("POST "))
	size := 0
	for err == nil && len(line) > 2 {
		line, err = in.ReadSlice('\n')
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(name) {
		case "Content-Length", "content-length":
			size, err = strconv.Atoi(string(value))
		case "webhook-id":
			r.id = append(r.id[:0], value...)
		case "webhook-timestamp":
			r.timestamp = append(r.timestamp[:0], value...)
		case "webhook-signature":
			r.signature = append(r.signature[:0], value...)
		}
	}
	if err == nil {
		r.body = slices.Grow(r.body[:0], size)[:size]
		_, err = io.ReadFull(in, r.body)
	}
	return err
}

func (r *request) isSignedBy(mac hash.Hash) bool {
	mac.Reset()
	dot := []byte(".")
	for _, part := range [][]byte{r.id, dot, r.timestamp, dot, r.body} {
		mac.Write(part)
	}
	return bytes.Equal(r.signature, base64.StdEncoding.AppendEncode([]byte("v1,"), mac.Sum(nil)))
}

func serve(connection net.Conn, key []byte, counts *tally) {
	defer connection.Close()
	in, mac := bufio.NewReader(connection), hmac.New(sha256.New, key)
	accepted := []byte("HTTP/1.1 204 No Content\r\n\r\n")
	var r request
	for r.read(in) == nil {
		if r.isPost {
			counts.add(r.id, r.isSignedBy(mac))
			connection.Write(accepted)
		} else {
			counts.report(connection)
		}
	}
}

func main() {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(os.Getenv("SECRET"), "whsec_"))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", os.Getenv("ADDRESS"))
	if err != nil {
		log.Fatal(err)
	}
	log.Print("ready")
	counts := tally{ids: map[string]struct{}{}}
	for {
		connection, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go serve(connection, key, &counts)
	}
}
