package webhooks

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	lifetime = 365 * 24 * time.Hour
	// clockSkew lets an API server whose clock is behind accept a new certificate.
	clockSkew = time.Hour
	// keptAuthorities is how many certificates stay in a caBundle for other replicas, which may still serve them.
	keptAuthorities = 2
)

// issue returns a self-signed certificate for host and its key, in PEM. The certificate is its own authority.
func issue(host string, now time.Time) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "webhooks"},
		DNSNames:    []string{host},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	certPEM, err = cert.EncodeCertificates(&x509.Certificate{Raw: der})
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return certPEM, keyPEM, err
}

// usable returns the pair as a certificate, or nil if it is broken, is for another host or is due for renewal.
func usable(certPEM, keyPEM []byte, host string, now time.Time) *tls.Certificate {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil || pair.Leaf.VerifyHostname(host) != nil || now.Before(pair.Leaf.NotBefore) {
		return nil
	}
	if !now.Before(renewal(pair.Leaf)) {
		return nil
	}
	return &pair
}

// renewal is when two thirds of a certificate's life have passed.
func renewal(c *x509.Certificate) time.Time {
	return c.NotAfter.Add(-c.NotAfter.Sub(c.NotBefore) / 3)
}

// trusting returns a caBundle that has the needed certificates. That is current if it has them all, so replicas
// with different needs never undo each other's writes. Otherwise the certificates that were added last stay too.
func trusting(current []byte, needed []*x509.Certificate) ([]byte, error) {
	trusted, _ := cert.ParseCertsPEM(current) // A bundle that cannot be read trusts nothing.
	isMissing := func(c *x509.Certificate) bool { return !slices.ContainsFunc(trusted, c.Equal) }
	if !slices.ContainsFunc(needed, isMissing) {
		return current, nil
	}
	isNeeded := func(c *x509.Certificate) bool { return slices.ContainsFunc(needed, c.Equal) }
	others := slices.DeleteFunc(trusted, isNeeded)
	kept := others[max(0, len(others)-keptAuthorities):]
	return cert.EncodeCertificates(slices.Concat(kept, needed)...)
}
