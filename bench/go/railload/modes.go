package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	stranger = `"ispb":"99999A04","name":"Loja de Teste","tax_id":"12ABC34501DE35"`
	alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// The rail connector's side of NATS. What it publishes is acknowledged by JetStream.
type connector struct {
	connection *nats.Conn
	stream     nats.JetStreamContext
}

func connect() connector {
	connection, err := nats.Connect(*natsURL)
	check(err)
	stream, err := connection.JetStream(nats.PublishAsyncMaxPending(2**window),
		nats.PublishAsyncErrHandler(func(_ nats.JetStream, _ *nats.Msg, err error) { log.Fatal(err) }))
	check(err)
	return connector{connection, stream}
}

func (c connector) publish(event []byte) {
	_, err := c.stream.PublishAsync("lastro.rail.events", event)
	check(err)
}

func (c connector) on(event string, handle func(payload []byte)) {
	_, err := c.connection.Subscribe("lastro.events."+event, func(m *nats.Msg) { handle(m.Data) })
	check(err)
	check(c.connection.Flush())
}

func member(payload []byte, name string) []byte {
	_, rest, _ := bytes.Cut(payload, []byte(`"`+name+`":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return value
}

// An item's description says which run it is of, and which item it is.
func describe(item int) string {
	return fmt.Sprintf("%x-%d", *seed, item)
}

func (r *run) finishDescribed(payload []byte) {
	digits, isOurs := bytes.CutPrefix(member(payload, "description"), fmt.Appendf(nil, "%x-", *seed))
	if item, err := strconv.Atoi(string(digits)); isOurs && err == nil {
		r.finish(item)
	}
}

func openWallets(r *run) {
	wallets := make([]wallet, *count)
	calls := newCaller("/v1/wallets", http.StatusCreated)
	body := []byte(`{"holder":{"name":"Titular de Teste","tax_id":"39053344705"}}`)
	r.drive(func(item int) {
		go func() {
			check(json.Unmarshal(calls.post(item, body), &wallets[item]))
			r.finish(item)
		}()
	})
	text, err := json.Marshal(wallets)
	check(err)
	check(os.WriteFile(*walletsFile, text, 0o600))
}

func credit(wallets []wallet, item int) []byte {
	random := randomOf(item)
	to := pickWallet(wallets, item, random)
	stamp := *minute
	if stamp == "" {
		stamp = time.Now().UTC().Format("200601021504")
	}
	var tail [11]byte
	for i := range tail {
		tail[i] = alphabet[random.IntN(len(alphabet))]
	}
	return fmt.Appendf(nil, `{"event":"pix.credited","end_to_end_id":"E99999A04%s%s","amount":"%s",`+
		`"creditor":{"branch":"%s","number":"%s"},"debtor":{%s},"description":"%s"}`,
		stamp, tail[:], *amount, to.Branch, to.Number, stranger, describe(item))
}

func sendCredits(r *run) {
	wallets := readWallets()
	if *natsURL != "" {
		rail := connect()
		rail.on("pix.received", r.finishDescribed)
		r.drive(func(item int) { rail.publish(credit(wallets, item)) })
		return
	}
	calls := newCaller("/v1/rail/events", http.StatusOK)
	r.drive(func(item int) {
		go func() {
			calls.post(item, credit(wallets, item))
			r.finish(item)
		}()
	})
}

func makePayments(r *run) {
	wallets := readWallets()
	if *natsURL != "" {
		rail := connect()
		settle := func(request []byte) {
			rail.publish(fmt.Appendf(nil, `{"event":"payment.settled","payment_id":"%s"}`,
				member(request, "payment_id")))
		}
		rail.on(map[string]string{"pix": "payment_request", "ted": "transfer_request"}[*kind], settle)
		rail.on(*kind+".settled", r.finishDescribed)
	}
	calls := newCaller("/v1/payments", http.StatusCreated)
	r.drive(func(item int) {
		go func() {
			calls.post(item, fmt.Appendf(nil, `{"kind":"%s","wallet_id":"%s","amount":"%s","creditor":`+
				`{%s,"branch":"0042","number":"1234567","account_type":"CACC"},"description":"%s"%s}`,
				*kind, pickWallet(wallets, item, randomOf(item)).ID, *amount, stranger, describe(item),
				*members))
			if *natsURL == "" {
				r.finish(item)
			}
		}()
	})
}
