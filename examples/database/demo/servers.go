package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/examples/database/internal/kubelet"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
	"github.com/reconcilergen/reconciler-gen/examples/internal/demo"
)

const namespace = "default"

// servers has the acts that concern the pods' processes.
type servers struct {
	kubelet       *kubelet.Kubelet
	cancel        context.CancelFunc
	stopped       chan error
	restartKilled func()
}

func (s *servers) start(ctx context.Context, stage demo.Stage) (err error) {
	s.kubelet, err = kubelet.New(stage.Cluster, stage.Nodes, namespace)
	if err != nil {
		return err
	}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx)) // ctx ends with this act.
	s.stopped = make(chan error)
	go func() { s.stopped <- s.kubelet.Run(ctx) }()
	return nil
}

func (s *servers) stop(context.Context, demo.Stage) error {
	s.cancel()
	return <-s.stopped
}

func (s *servers) kill(pod string) demo.Act {
	return func(context.Context, demo.Stage) error {
		s.restartKilled = s.kubelet.Kill(pod)
		return nil
	}
}

func (s *servers) restart(context.Context, demo.Stage) error {
	s.restartKilled()
	return nil
}

// send sends a command as the user checkout, through the Service orders. Like any client, it retries.
func (s *servers) send(command ...any) demo.Act {
	return demo.Retry(func(ctx context.Context, stage demo.Stage) error {
		pod, err := s.kubelet.Endpoint(ctx, "orders")
		if err != nil {
			return err
		}
		reply, err := sendTo(ctx, stage, pod, command...)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(stage.Out, "checkout@orders> %s%v\n", fmt.Sprintln(command...), reply)
		return err
	})
}

// checkUser fails unless each server of orders knows the user checkout, whom a restart makes it forget.
func checkUser(ctx context.Context, stage demo.Stage) error {
	var list corev1.PodList
	err := stage.Client.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/instance": "orders"})
	for _, pod := range list.Items {
		_, refusal := sendTo(ctx, stage, &pod, "PING")
		err = errors.Join(err, refusal)
	}
	return err
}

func sendTo(ctx context.Context, stage demo.Stage, pod *corev1.Pod, command ...any) (any, error) {
	if pod.Status.PodIP == "" {
		return nil, fmt.Errorf("the pod %s has not started", pod.Name)
	}
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: namespace, Name: "checkout-user"}
	if err := stage.Client.Get(ctx, key, &secret); err != nil {
		return nil, err
	}
	server := valkey.Server{Host: pod.Status.PodIP, User: "checkout", Password: string(secret.Data["PASSWORD"])}
	return server.Do(ctx, command...).Result()
}
