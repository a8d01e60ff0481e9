// The crowd, the abuser and the Pix traffic of ./dev bench venue. It reads its plan as JSON from
// standard input, and prints what it saw.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

type plan struct {
	Public, Operator, Directory string // HOST:PORT
	Token                       string
	Guests                      []struct{ Pass, TaxId string }
	Creditors                   []json.RawMessage
	Listed                      int // Wallets that the directory has before the rush.
	WindowS, AloneS             float64
	PixRate, FloodRate          int
}

type report struct {
	Refused                     int
	SignupP99Ms                 float64
	ActivationP99Ms             float64
	DirectoryLagMs              float64
	PixAloneP99Ms, PixRushP99Ms float64
	Flood                       *flood
}

// A flood's counts are of requests that got anything but a 429.
type flood struct {
	lock                     sync.Mutex
	tokens                   []string // Real ones that it has not yet used up.
	Sent                     int
	Devices, Signups, Logins int
	Seconds                  float64
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second))
}

func signUpBody(email, taxId, proof, token string) string {
	return fmt.Sprintf(`{"email":%q,"password":"password of %s","name":"A Guest","tax_id":%q,%q:%q}`,
		email, email, taxId, proof, token)
}

// attack asks for real device tokens and squeezes each dry. Without one it makes up a new id.
func (f *flood) attack(p *plan, c *client, number int) {
	email := fmt.Sprintf("abuser%d@example.com", number)
	token := fmt.Sprintf("ld1_%074xA", rand.Uint64())
	f.lock.Lock()
	f.Sent++
	real := len(f.tokens) > 0 && number%2 == 0
	if real {
		token = f.tokens[0]
	}
	f.lock.Unlock()

	var issued struct {
		Token string `json:"device_token"`
	}
	var status int
	var count *int
	switch number % 5 {
	case 0:
		status, count = c.call("POST", "/v1/public/devices", "", &issued), &f.Devices
	case 1, 2:
		body := signUpBody(email, p.Guests[0].TaxId, "device_token", token)
		status, count = c.call("POST", "/v1/public/signup", body, nil), &f.Signups
	default:
		body := fmt.Sprintf(`{"email":%q,"password":"a guess","device_token":%q}`, email, token)
		status, count = c.call("POST", "/v1/public/login", body, nil), &f.Logins
	}

	f.lock.Lock()
	defer f.lock.Unlock()
	if status != http.StatusTooManyRequests {
		*count++
	} else if real && count == &f.Logins && len(f.tokens) > 0 && f.tokens[0] == token {
		f.tokens = f.tokens[1:]
	}
	if issued.Token != "" {
		f.tokens = append(f.tokens, issued.Token)
	}
}

// background runs work until the function that it returns is called.
func background(work func(stop <-chan struct{})) func() {
	stop := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() { work(stop) })
	return func() {
		close(stop)
		running.Wait()
	}
}

var credits atomic.Int64

func startPix(p *plan, times *latencies) func() {
	minute := time.Now().UTC().Format("200601021504")
	return background(func(stop <-chan struct{}) {
		like := client{address: p.Operator, token: p.Token}
		pace(like, 32, p.PixRate, stop, func(c *client, number int, at time.Time) {
			body := fmt.Sprintf(`{"event":"pix.credited","end_to_end_id":"E60701190%s%011d",`+
				`"amount":"10.00","creditor":%s,"debtor":{"ispb":"60701190","name":"A Payer","tax_id":%q}}`,
				minute, credits.Add(1), p.Creditors[number%len(p.Creditors)], p.Guests[0].TaxId)
			if status := c.call("POST", "/v1/rail/events", body, nil); status != http.StatusOK {
				log.Fatalf("a Pix was answered with %d", status)
			}
			times.add(at)
		})
	})
}

func pixAlone(p *plan, duration time.Duration, times *latencies) {
	stop := startPix(p, times)
	time.Sleep(duration)
	stop()
}

// arrive returns the connections of those who got in.
func arrive(p *plan, times *latencies) []*client {
	var guests sync.WaitGroup
	var lock sync.Mutex
	var inside []*client
	start := time.Now()
	for number, guest := range p.Guests {
		guests.Go(func() {
			at := start.Add(seconds(rand.Float64() * p.WindowS))
			time.Sleep(time.Until(at))
			c := &client{address: p.Public}
			var session struct{ Token string }
			body := signUpBody(fmt.Sprintf("guest%d@example.com", number), guest.TaxId, "pass", guest.Pass)
			status := c.call("POST", "/v1/public/signup", body, &session)
			times.add(at)
			if succeeded(status) {
				c.token = session.Token
				lock.Lock()
				defer lock.Unlock()
				inside = append(inside, c)
			}
		})
	}
	guests.Wait()
	return inside
}

// activate times every call from one instant, and returns how many succeeded.
func activate(inside []*client, times *latencies) int {
	var guests sync.WaitGroup
	var active atomic.Int64
	start := time.Now()
	for _, c := range inside {
		guests.Go(func() {
			if succeeded(c.call("POST", "/v1/public/wallet", "", nil)) {
				active.Add(1)
			}
			times.add(start)
		})
	}
	guests.Wait()
	return int(active.Load())
}

// awaitDirectory pages through the whole directory, again and again, until it lists enough.
func awaitDirectory(p *plan, wanted int) {
	c := client{address: p.Directory, token: p.Token}
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		listed := 0
		for query := ""; ; {
			var page struct {
				Wallets []struct{}
				Next    string `json:"next"`
			}
			if status := c.call("GET", "/v1/wallet/wallets?limit=1000"+query, "", &page); !succeeded(status) {
				log.Fatalf("the directory answered %d", status)
			}
			listed += len(page.Wallets)
			if page.Next == "" {
				break
			}
			query = "&after=" + url.QueryEscape(page.Next)
		}
		if listed == wanted {
			return
		}
	}
	log.Fatalf("the directory did not come to list %d wallets", wanted)
}

func main() {
	var p plan
	if err := json.NewDecoder(os.Stdin).Decode(&p); err != nil {
		log.Fatal(err)
	}
	var alone, rush, signups, activations latencies
	awaitDirectory(&p, p.Listed)
	pixAlone(&p, time.Second, &latencies{})
	pixAlone(&p, seconds(p.AloneS/2), &alone)

	seen := report{Flood: &flood{}}
	stopPix := startPix(&p, &rush)
	floodStart := time.Now()
	stopFlood := background(func(stop <-chan struct{}) {
		pace(client{address: p.Public}, 64, p.FloodRate, stop, func(c *client, number int, _ time.Time) {
			seen.Flood.attack(&p, c, number)
		})
	})
	active := activate(arrive(&p, &signups), &activations)
	activated := time.Now()
	awaitDirectory(&p, p.Listed+active)
	seen.DirectoryLagMs = milliseconds(time.Since(activated))
	stopFlood()
	seen.Flood.Seconds = time.Since(floodStart).Seconds()
	stopPix()
	pixAlone(&p, seconds(p.AloneS/2), &alone)

	if active == 0 {
		log.Fatal("nobody got a wallet")
	}
	seen.Refused = len(p.Guests) - active
	seen.SignupP99Ms, seen.ActivationP99Ms = signups.p99Ms(), activations.p99Ms()
	seen.PixAloneP99Ms, seen.PixRushP99Ms = alone.p99Ms(), rush.p99Ms()
	json.NewEncoder(os.Stdout).Encode(seen)
}
