package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/generated/dbv1ctrl"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/runtime/reconcile"
)

// An instance is a pod, and what its server says.
type instance struct {
	*corev1.Pod
	valkey.State

	server valkey.Server
	// err says why the server does not answer.
	err error
	// outdated is true if the pod was made from an earlier template.
	outdated bool
}

type instances []*instance

// observe returns a Database's instances, sorted by name. The Database is woken each second to ask them again.
func observe(ctx context.Context, db *dbv1.Database, read dbv1ctrl.DatabaseReader) (all instances, _ error) {
	pods, errPods := read.ListPods(ctx, podsOf(db.Name)...)
	secret, errSecret := read.GetSecret(ctx, client.ObjectKey{Name: db.Name})
	set, errSet := read.GetStatefulSet(ctx, client.ObjectKey{Name: db.Name})
	if err := errors.Join(errPods, errSecret, client.IgnoreNotFound(errSet)); err != nil {
		return nil, err
	}
	// The StatefulSet is missing while its claims grow, and a failover must not wait for it.
	revisionKnown := set != nil && set.Status.ObservedGeneration == set.Generation
	for _, pod := range pods {
		i := &instance{Pod: pod, server: serverOf(pod, secret), err: errors.New("it has not started")}
		i.outdated = revisionKnown && pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
		if pod.Status.PodIP != "" {
			i.State, i.err = reconcile.Poll(ctx, "state of "+string(pod.UID), time.Second, i.server.State)
		}
		all = append(all, i)
	}
	return all, nil
}

func (i *instance) copies(primary *instance) bool { return i.Source == primary.server.Host }
func (i *instance) isLabelled() bool              { return i.Labels[primaryLabel] == "true" }
func (i *instance) isTerminating() bool           { return i.DeletionTimestamp != nil }

func (all instances) where(matches func(*instance) bool) instances {
	return slices.DeleteFunc(slices.Clone(all), func(i *instance) bool { return !matches(i) })
}

// find returns the first instance that matches, or nil.
func (all instances) find(matches func(*instance) bool) *instance {
	if index := slices.IndexFunc(all, matches); index >= 0 {
		return all[index]
	}
	return nil
}

// faults says why instances do not answer, for the end of a message.
func (all instances) faults() string {
	var text strings.Builder
	for _, i := range all.where(func(i *instance) bool { return i.err != nil }) {
		fmt.Fprintf(&text, "; %s: %v", i.Name, i.err)
	}
	return text.String()
}

// runningServers returns the servers of a Database whose containers run. Any other server has no users.
func runningServers(ctx context.Context, database string, read dbv1ctrl.DatabaseUserReader) (valkey.Servers, error) {
	pods, err := read.ListPods(ctx, podsOf(database)...)
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isRunning(pod) })
	if len(pods) == 0 {
		return nil, err
	}
	secret, err := read.GetSecret(ctx, client.ObjectKey{Name: database})
	if err != nil {
		return nil, err
	}
	var servers valkey.Servers
	for _, pod := range pods {
		servers = append(servers, serverOf(pod, secret))
	}
	return servers, nil
}

// podsOf selects the pods of a Database's StatefulSet.
func podsOf(database string) []client.ListOption {
	return []client.ListOption{
		client.MatchingLabels(labelsOf(database)), client.HasLabels{appsv1.StatefulSetPodNameLabel},
	}
}

func serverOf(pod *corev1.Pod, secret *corev1.Secret) valkey.Server {
	return valkey.Server{Host: pod.Status.PodIP, Password: string(secret.Data[passwordKey])}
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func isRunning(pod *corev1.Pod) bool {
	runs := func(c corev1.ContainerStatus) bool { return c.Name == container && c.State.Running != nil }
	return pod.Status.PodIP != "" && slices.ContainsFunc(pod.Status.ContainerStatuses, runs)
}

// ordinal returns the number at the end of a pod's name, or 0.
func ordinal(pod string) int32 {
	n, _ := strconv.ParseInt(pod[strings.LastIndex(pod, "-")+1:], 10, 32)
	return int32(n)
}
