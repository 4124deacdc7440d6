package webhooks

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

var secrets = corev1.SchemeGroupVersion.WithResource("secrets")

// ensureCertificate returns the certificate in the Secret, and first stores a new certificate if that is not usable.
// Of two replicas that do so at once, the second gets a conflict.
func (k *keeper) ensureCertificate(ctx context.Context, namespace string) (*tls.Certificate, error) {
	ref := objectRef{resource: secrets, namespace: namespace, name: k.service + "-tls"}
	stored, err := k.objects.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: ref.name},
		Type:       corev1.SecretTypeTLS,
	}
	if stored != nil {
		if err := convert.Into(stored, secret); err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
	}
	host := fmt.Sprintf("%s.%s.svc", k.service, namespace)
	current := usable(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey], host, time.Now())
	if current != nil {
		return current, nil
	}

	certPEM, keyPEM, err := issue(host, time.Now())
	if err != nil {
		return nil, err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: certPEM, corev1.TLSPrivateKeyKey: keyPEM}
	content, err := convert.ToUnstructured(secret)
	if err != nil {
		return nil, err
	}
	if err := k.store(ctx, ref, content); err != nil {
		return nil, fmt.Errorf("storing %s: %w", ref, err)
	}
	log.FromContext(ctx).Info("Issued a certificate", "host", host)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	return &pair, err
}

func (k *keeper) store(ctx context.Context, ref objectRef, secret *unstructured.Unstructured) (err error) {
	if secret.GetResourceVersion() == "" {
		_, err = k.objects.of(ref).Create(ctx, secret, metav1.CreateOptions{FieldManager: k.service})
	} else {
		_, err = k.objects.of(ref).Update(ctx, secret, metav1.UpdateOptions{FieldManager: k.service})
	}
	return err
}
