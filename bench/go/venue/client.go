package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A client is one connection, opened by its first call. It runs no goroutines of its own, since a
// thousand of them share the machine with the servers.
type client struct {
	address    string
	token      string
	connection net.Conn
	reader     *bufio.Reader
}

// call returns the status, or 0 if no answer came. A success is decoded into answer, unless nil.
func (c *client) call(method, path, body string, answer any) int {
	status, err := c.exchange(method, path, body, answer)
	if err != nil {
		log.Printf("%s %s: %v", method, path, err)
		c.close()
		return 0
	}
	return status
}

func (c *client) exchange(method, path, body string, answer any) (int, error) {
	if c.connection == nil {
		connection, err := net.Dial("tcp", c.address)
		if err != nil {
			return 0, err
		}
		c.connection, c.reader = connection, bufio.NewReader(connection)
	}
	c.connection.SetDeadline(time.Now().Add(time.Minute))
	_, err := fmt.Fprintf(c.connection, "%s %s HTTP/1.1\r\nHost: lastro\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		method, path, c.token, len(body), body)
	if err != nil {
		return 0, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return 0, err
	}
	text, err := io.ReadAll(response.Body)
	if err == nil && answer != nil && succeeded(response.StatusCode) {
		err = json.Unmarshal(text, answer)
	}
	return response.StatusCode, err
}

func (c *client) close() {
	if c.connection != nil {
		c.connection.Close()
		c.connection = nil
	}
}

func succeeded(status int) bool {
	return status/100 == 2
}

type latencies struct {
	lock   sync.Mutex
	values []time.Duration
}

func (l *latencies) add(since time.Time) {
	elapsed := time.Since(since)
	l.lock.Lock()
	defer l.lock.Unlock()
	l.values = append(l.values, elapsed)
}

func (l *latencies) p99Ms() float64 {
	slices.Sort(l.values)
	return milliseconds(l.values[(len(l.values)*99+99)/100-1])
}

func milliseconds(duration time.Duration) float64 {
	return float64(duration) / float64(time.Millisecond)
}

// pace starts calls at a fixed rate over some connections, until stop is closed. Each is told its
// number and when it was handed over, so that waiting for a free connection counts.
func pace(like client, connections, rate int, stop <-chan struct{}, call func(*client, int, time.Time)) {
	type turn struct {
		number int
		at     time.Time
	}
	turns := make(chan turn, 10*rate)
	var callers sync.WaitGroup
	for range connections {
		callers.Go(func() {
			own := like
			defer own.close()
			for each := range turns {
				call(&own, each.number, each.at)
			}
		})
	}
	defer callers.Wait()
	defer close(turns)
	start := time.Now()
	for number := 0; ; number++ {
		time.Sleep(time.Until(start.Add(time.Duration(number) * time.Second / time.Duration(rate))))
		select {
		case <-stop:
			return
		default:
			turns <- turn{number, time.Now()}
		}
	}
}
