// railload puts load on the money path, as callers and as the rail connector, cheaply enough not
// to be the limit. It prints one line of JSON.
//
//	railload open  opens -count wallets and writes them to -wallets
//	railload in    sends Pix credits: over NATS, timed to their pix.received, or else over HTTP
//	railload out   makes payments: with NATS it settles each, and times it to its KIND.settled
//
// With -rate it sends on a timetable, and times each item from its place there. Without, it keeps
// -window items in flight. SIGTERM ends the sending early.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"math/rand/v2"
	"os"
)

type wallet struct {
	ID     string `json:"id"`
	Branch string `json:"branch"`
	Number string `json:"number"`
}

var (
	address     = flag.String("http", "127.0.0.1:8080", "lastro's HTTP listener")
	token       = flag.String("token", os.Getenv("LASTRO_TOKEN"), "a bearer token")
	natsURL     = flag.String("nats", "", "the NATS server")
	walletsFile = flag.String("wallets", "wallets.json", "a JSON list of wallets")
	count       = flag.Int("count", 1000, "items to send")
	rate        = flag.Float64("rate", 0, "items a second")
	window      = flag.Int("window", 1024, "items in flight, and HTTP connections at most")
	amount      = flag.String("amount", "1.00", "of each credit or payment")
	pick        = flag.String("pick", "random", "which wallet: random, each (in turn) or first")
	kind        = flag.String("kind", "pix", "of payments")
	members     = flag.String("members", "", `more of each payment's JSON, such as ,"description":"x"`)
	seed        = flag.Uint64("seed", rand.Uint64(), "the same seed sends the same items again")
	minute      = flag.String("minute", "", "in EndToEndIds, as yyyyMMddHHmm; by default the present")
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func readWallets() []wallet {
	var wallets []wallet
	text, err := os.ReadFile(*walletsFile)
	check(err)
	check(json.Unmarshal(text, &wallets))
	return wallets
}

func randomOf(item int) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(item)*0x9e3779b97f4a7c15))
}

func pickWallet(wallets []wallet, item int, random *rand.Rand) wallet {
	switch *pick {
	case "first":
		return wallets[0]
	case "each":
		return wallets[item%len(wallets)]
	}
	return wallets[random.IntN(len(wallets))]
}

func main() {
	modes := map[string]func(*run){"open": openWallets, "in": sendCredits, "out": makePayments}
	if len(os.Args) < 2 || modes[os.Args[1]] == nil {
		log.Fatal("usage: railload open|in|out [flags]")
	}
	check(flag.CommandLine.Parse(os.Args[2:]))
	run := newRun()
	modes[os.Args[1]](run)
	check(json.NewEncoder(os.Stdout).Encode(run.report()))
}
