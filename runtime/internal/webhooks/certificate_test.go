package webhooks

import (
	"crypto/x509"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
)

const host = "operator-webhook.system.svc"

func TestCertificateIsUsableUntilItsRenewal(t *testing.T) {
	issued := time.Now()
	certPEM, keyPEM, err := issue(host, issued)
	if err != nil {
		t.Fatal(err)
	}
	_, otherKey, err := issue(host, issued)
	if err != nil {
		t.Fatal(err)
	}
	const day = 24 * time.Hour
	for _, test := range []struct {
		name string
		key  []byte
		host string
		age  time.Duration
		want bool
	}{
		{"new", keyPEM, host, 0, true},
		{"on a clock that is behind", keyPEM, host, -time.Minute, true},
		{"before its renewal", keyPEM, host, 240 * day, true},
		{"in the last third of its life", keyPEM, host, 245 * day, false},
		{"for another namespace", keyPEM, "operator-webhook.other.svc", 0, false},
		{"with another key", otherKey, host, 0, false},
		{"with no key", nil, host, 0, false},
	} {
		if got := usable(certPEM, test.key, test.host, issued.Add(test.age)) != nil; got != test.want {
			t.Errorf("%s: usable is %t, want %t", test.name, got, test.want)
		}
	}
}

func TestBundleChangesOnlyForACertificateThatItLacks(t *testing.T) {
	var all []*x509.Certificate
	for range 5 {
		certPEM, keyPEM, err := issue(host, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, usable(certPEM, keyPEM, host, time.Now()).Leaf)
	}
	pick := func(indexes []int) (picked []*x509.Certificate) {
		for _, i := range indexes {
			picked = append(picked, all[i])
		}
		return picked
	}
	for _, test := range []struct {
		name                  string
		current, needed, want []int
	}{
		{"the first", nil, []int{0}, []int{0}},
		{"a rotation", []int{0}, []int{0, 1}, []int{0, 1}},
		{"a replica that has started during a rotation", []int{0}, []int{1}, []int{0, 1}},
		{"more than is needed", []int{0, 1, 2, 3}, []int{1}, []int{0, 1, 2, 3}},
		{"the oldest goes", []int{0, 1, 2, 3}, []int{3, 4}, []int{1, 2, 3, 4}},
	} {
		current, err := cert.EncodeCertificates(pick(test.current)...)
		if err != nil {
			t.Fatal(err)
		}
		bundle, err := trusting(current, pick(test.needed))
		if err != nil {
			t.Fatal(err)
		}
		got, err := cert.ParseCertsPEM(bundle)
		if err != nil || !slices.EqualFunc(got, pick(test.want), (*x509.Certificate).Equal) {
			t.Errorf("%s: got %d certificates and %v, want %v", test.name, len(got), err, test.want)
		}
	}
}
