package config

import (
	"regexp"

	"go.yaml.in/yaml/v3"
)

// CRDOptions are the keys that crds may have in place of true.
type CRDOptions struct {
	// MaxDescriptionLength is in bytes. It is nil for no limit.
	MaxDescriptionLength *int
	// ConversionWebhook is nil if nothing converts between versions.
	ConversionWebhook *Service
}

// Service names a Kubernetes Service.
type Service struct{ Namespace, Name string }

var validService = regexp.MustCompile(`^([a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?)/([a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)$`)

// crds reads true, false, or a mapping of options, which means true.
func (d *decoder) crds(n *yaml.Node) (wanted bool, options CRDOptions) {
	if n.Kind != yaml.MappingNode {
		if n.ShortTag() != "!!bool" || n.Decode(&wanted) != nil {
			d.Errorf(at(n), "crds must be true or false, without quotes, or options such as {maxDescriptionLength: 0}")
		}
		return wanted, options
	}
	d.mapping(n, "crds", nil, fields{
		"maxDescriptionLength": func(n *yaml.Node) {
			options.MaxDescriptionLength = d.count(n, "maxDescriptionLength")
		},
		"conversionWebhook": func(n *yaml.Node) { options.ConversionWebhook = d.service(n, "conversionWebhook") },
	})
	return true, options
}

// count returns nil for anything but a whole number that is not negative.
func (d *decoder) count(n *yaml.Node, what string) *int {
	var value int
	if n.ShortTag() != "!!int" || n.Decode(&value) != nil || value < 0 {
		d.Errorf(at(n), "%s must be a whole number from 0 up, without quotes", what)
		return nil
	}
	return &value
}

func (d *decoder) service(n *yaml.Node, what string) *Service {
	text, ok := d.text(n, what)
	if !ok {
		return nil
	}
	match := validService.FindStringSubmatch(text.Value)
	if match == nil {
		d.Errorf(text.Position, "%s must be the namespace and the name of a Service, such as web-system/webhook", what)
		return nil
	}
	return &Service{Namespace: match[1], Name: match[2]}
}
