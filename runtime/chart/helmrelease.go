package chart

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/limit"
)

const helmSecretType = "helm.sh/release.v1"

// A helmRelease is the part that we need of a revision that Helm 3 or 4 has stored.
type helmRelease struct {
	Version int
	Info    struct {
		LastDeployed time.Time `json:"last_deployed"`
	}
	Chart struct {
		Metadata struct{ Name, Version string }
	}
	Config   map[string]any
	Manifest string
	Hooks    []struct{ Manifest string }
}

// helmHistory returns the Secrets that hold Helm's revisions of the owner's name, oldest first.
// It returns none for a release that was uninstalled with its history kept.
func (r *request) helmHistory(ctx context.Context) ([]corev1.Secret, error) {
	var list corev1.SecretList
	selector := client.MatchingLabels{"owner": "helm", "name": r.owner.GetName()}
	err := r.cluster.GetAPIReader().List(ctx, &list, client.InNamespace(r.owner.GetNamespace()), selector)
	if err != nil {
		return nil, fmt.Errorf("looking for a release of Helm's: %w", err)
	}
	history := slices.DeleteFunc(list.Items, func(secret corev1.Secret) bool { return secret.Type != helmSecretType })
	revision := func(secret corev1.Secret) int {
		number, _ := strconv.Atoi(secret.Labels["version"])
		return number
	}
	slices.SortFunc(history, func(a, b corev1.Secret) int { return revision(a) - revision(b) })
	if len(history) > 0 && history[len(history)-1].Labels["status"] == "uninstalled" {
		return nil, nil
	}
	return history, nil
}

// decodeHelmRelease reads JSON that was compressed and then encoded as base64.
func decodeHelmRelease(secret corev1.Secret) (*helmRelease, error) {
	rel := &helmRelease{}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxChartSize+limit.MaxOutputText)).Decode(rel)
	}
	if err != nil { // It may quote the content.
		return nil, errors.New("the Secret " + secret.Name + " does not hold a release that can be read")
	}
	return rel, nil
}
