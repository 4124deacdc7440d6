package generated

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/sprig/v3"
	"golang.org/x/crypto/bcrypt"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	// randomFunctions return a value that stays, whatever becomes of their arguments.
	randomFunctions = strings.Fields(
		"randAlpha randAlphaNum randAscii randNumeric randBytes randInt shuffle uuidv4 genPrivateKey")
	// derivingFunctions return a value that is of no use unless it fits their arguments.
	derivingFunctions = strings.Fields(`bcrypt htpasswd encryptAES
		genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`)

	// Functions are the template functions whose results are kept.
	Functions = slices.Concat(randomFunctions, derivingFunctions)

	originals = sprig.GenericFuncMap()
)

// maxLength is the longest random string that a template may ask for.
const maxLength = 64 << 10

// The positions of the arguments of the functions that make a certificate for hosts.
const (
	nameArgument = iota
	addressesArgument
	hostsArgument
	_
	authorityArgument
)

// errNoSigningKey is the error of a call that must sign with an authority whose key was not recovered.
var errNoSigningKey = errors.New("the key of the certificate authority is not known")

func derives(function string) bool { return slices.Contains(derivingFunctions, function) }

func makesCertificate(function string) bool {
	return derives(function) && strings.HasPrefix(function, "gen")
}

// generate calls the original function.
func (c *call) generate() (Value, error) {
	if strings.HasPrefix(c.Function, "rand") && len(c.args) == 1 && c.args[0].Int() > maxLength {
		return Value{}, fmt.Errorf("the length is over the limit of %d", maxLength)
	}
	if certificate, key := c.authority(); certificate != "" && key == "" {
		return Value{}, errNoSigningKey
	}
	results := reflect.ValueOf(originals[c.Function]).Call(c.args)
	if len(results) == 2 && !results[1].IsNil() {
		return Value{}, results[1].Interface().(error)
	}
	encoded, err := json.Marshal(results[0].Interface())
	value := Value{Arguments: c.arguments, Result: encoded}
	value.Renew = renewalOf(value.parts()[certPart])
	return value, err
}

// authority returns the certificate and key that the call signs with, if it has any.
func (c *call) authority() (certificate, key string) {
	if !strings.HasPrefix(c.Function, "genSignedCert") {
		return "", ""
	}
	authority := c.args[authorityArgument]
	return authority.FieldByName(certPart).String(), authority.FieldByName(keyPart).String()
}

// accepts reports whether value can be the call's result.
func (c *call) accepts(value Value) bool {
	if json.Unmarshal(value.Result, reflect.New(reflect.TypeOf(originals[c.Function]).Out(0)).Interface()) != nil {
		return false
	}
	parts := value.parts()
	switch text := parts[""]; {
	case c.Function == "genPrivateKey":
		return isPEM(text)
	case !derives(c.Function) || value.Arguments == c.arguments:
		return true
	case c.Function == "bcrypt":
		return isHashOf(text, c.args[0].String())
	case c.Function == "htpasswd":
		hashed, isUsers := strings.CutPrefix(text, c.args[0].String()+":")
		return isUsers && isHashOf(hashed, c.args[1].String())
	case c.Function == "encryptAES":
		return decrypt(c.args[0].String(), text) == c.args[1].String()
	}
	return c.acceptsCertificate(parts[certPart])
}

func isHashOf(hashed, password string) bool {
	return bcrypt.CompareHashAndPassword([]byte(hashed), []byte(password)) == nil
}

func decrypt(key, sealed string) (plain string) {
	defer func() { _ = recover() }() // With the wrong key, Sprig slices by a padding that makes no sense.
	plain, _ = originals["decryptAES"].(func(string, string) (string, error))(key, sealed)
	return plain
}

// acceptsCertificate passes over the days of validity, and the name of an authority.
func (c *call) acceptsCertificate(text string) bool {
	certificate := parseCertificate(text)
	if certificate == nil {
		return false
	}
	if strings.HasSuffix(c.Function, "WithKey") {
		if _, err := tls.X509KeyPair([]byte(text), []byte(c.args[len(c.args)-1].String())); err != nil {
			return false
		}
	}
	if strings.HasPrefix(c.Function, "genCA") {
		return certificate.IsCA
	}
	signer := certificate
	if authority, _ := c.authority(); authority != "" {
		signer = parseCertificate(authority)
	}
	if signer == nil || !c.hasHostsOf(certificate) {
		return false
	}
	err := signer.CheckSignature(certificate.SignatureAlgorithm, certificate.RawTBSCertificate, certificate.Signature)
	return err == nil
}

func (c *call) hasHostsOf(certificate *x509.Certificate) bool {
	wanted, held := sets.New[string](), sets.New(certificate.DNSNames...)
	for _, host := range c.args[hostsArgument].Interface().([]any) {
		wanted.Insert(fmt.Sprint(host))
	}
	for _, address := range c.args[addressesArgument].Interface().([]any) {
		wanted.Insert(net.ParseIP(fmt.Sprint(address)).String())
	}
	for _, address := range certificate.IPAddresses {
		held.Insert(address.String())
	}
	return wanted.Equal(held) && certificate.Subject.CommonName == c.args[nameArgument].String()
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return certificate
}

// renewalOf returns when nine tenths of a certificate's life are over. It returns
// zero if text is not a certificate, or is one that was never valid.
func renewalOf(text string) time.Time {
	certificate := parseCertificate(text)
	if certificate == nil || !certificate.NotAfter.After(certificate.NotBefore) {
		return time.Time{}
	}
	return certificate.NotAfter.Add(-certificate.NotAfter.Sub(certificate.NotBefore) / 10)
}
