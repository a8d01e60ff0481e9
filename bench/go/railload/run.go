package main

import (
	"context"
	"log"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"
)

const stall = 60 * time.Second

// A run numbers its items, paces them and times each from its start to its end.
type run struct {
	slots chan struct{}

	mutex     sync.Mutex
	starts    map[int]time.Time
	latencies []time.Duration
	began     time.Time
	ended     time.Time
}

func newRun() *run {
	return &run{slots: make(chan struct{}, *window), starts: map[int]time.Time{}}
}

func (r *run) takeSlot() {
	select {
	case r.slots <- struct{}{}:
		return
	default:
	}
	select {
	case r.slots <- struct{}{}:
	case <-time.After(stall):
		log.Fatal("no item has finished for a minute")
	}
}

// drive starts every item, and returns when all have finished.
func (r *run) drive(start func(item int)) {
	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	r.began = time.Now()
	for item := 0; item < *count && stopping.Err() == nil; item++ {
		r.takeSlot()
		at := time.Now()
		if *rate > 0 {
			at = r.began.Add(time.Duration(float64(item) / *rate * float64(time.Second)))
			time.Sleep(time.Until(at))
		}
		r.mutex.Lock()
		r.starts[item] = at
		r.mutex.Unlock()
		start(item)
	}
	for range *window {
		r.takeSlot()
	}
}

// finish ignores an item that has finished before, since events may come twice.
func (r *run) finish(item int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if at, isOpen := r.starts[item]; isOpen {
		delete(r.starts, item)
		r.ended = time.Now()
		r.latencies = append(r.latencies, r.ended.Sub(at))
		<-r.slots
	}
}

func (r *run) report() map[string]float64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	slices.Sort(r.latencies)
	done := len(r.latencies)
	percentile := func(percent int) float64 { return 1000 * r.latencies[done*percent/100].Seconds() }
	return map[string]float64{
		"count":  float64(done),
		"per_s":  float64(done) / r.ended.Sub(r.began).Seconds(),
		"p50_ms": percentile(50),
		"p99_ms": percentile(99),
	}
}
