package kubelet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const restartDelay = time.Second

// A container is the server of one pod, over its restarts.
type container struct {
	uid types.UID
	ip  string
	// unreported is true while the pod's node is lost.
	unreported bool
	started    time.Time
	startErr   error
	process    *os.Process
	// lastSignal is the last that process was sent.
	lastSignal syscall.Signal

	running          sync.WaitGroup
	alive, listening atomic.Bool
}

func (c *container) isDue() bool {
	return !c.alive.Load() && !c.unreported && time.Since(c.started) > restartDelay
}

func (c *container) signal(signal syscall.Signal) {
	if c.alive.Load() && signal != c.lastSignal {
		c.lastSignal = signal
		_ = syscall.Kill(-c.process.Pid, signal) // The group includes a child that is saving. It may just have ended.
	}
}

func (c *container) start(ctx context.Context, k *Kubelet, pod *corev1.Pod, volumes string) error {
	c.started = time.Now()
	if c.ip == "" {
		c.ip = fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	}
	variables, errVariables := environment(ctx, k.cluster.Client, pod, c.ip)
	paths, errPaths := mount(ctx, k.cluster.Client, pod, volumes)
	if err := errors.Join(errVariables, errPaths); err != nil {
		return err
	}
	expand := strings.NewReplacer(append(variables, paths...)...)
	cmd := exec.Command(k.binary)
	for _, argument := range pod.Spec.Containers[0].Args {
		cmd.Args = append(cmd.Args, expand.Replace(argument))
	}
	cmd.Args = append(cmd.Args, "--bind", c.ip, "--loglevel", "notice")
	cmd.SysProcAttr = processAttributes()
	log, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.process, c.lastSignal = cmd.Process, 0
	c.alive.Store(true)
	c.running.Go(func() {
		// Only the log tells that it is this server which listens at the address.
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "Ready to accept connections") {
				c.listening.Store(true)
			}
		}
		_ = cmd.Wait() // A container restarts however it has ended.
		c.listening.Store(false)
		c.alive.Store(false)
	})
	return nil
}

// status gives a pod its IP only once the server listens there.
func (c *container) status(pod *corev1.Pod) corev1.PodStatus {
	status, listening := *pod.Status.DeepCopy(), c.listening.Load()
	ready := corev1.ConditionFalse
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	if listening {
		status.Phase, status.PodIP, status.PodIPs = corev1.PodRunning, c.ip, []corev1.PodIP{{IP: c.ip}}
		ready, state = corev1.ConditionTrue, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	} else if c.startErr != nil {
		state.Waiting.Message = c.startErr.Error()
	}
	spec := pod.Spec.Containers[0]
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: pod.CreationTimestamp},
	}
	status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: spec.Name, Image: spec.Image, Ready: listening, State: state},
	}
	return status
}

// environment returns pairs of a reference such as $(POD_IP) and its value.
func environment(ctx context.Context, c client.Reader, pod *corev1.Pod, ip string) (pairs []string, _ error) {
	for _, variable := range pod.Spec.Containers[0].Env {
		from := variable.ValueFrom
		if from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "status.podIP" {
			pairs = append(pairs, "$("+variable.Name+")", ip)
		}
	}
	for _, source := range pod.Spec.Containers[0].EnvFrom {
		var secret corev1.Secret
		key := client.ObjectKey{Namespace: pod.Namespace, Name: source.SecretRef.Name}
		if err := c.Get(ctx, key, &secret); err != nil {
			return nil, err
		}
		for name, value := range secret.Data {
			pairs = append(pairs, "$("+name+")", string(value))
		}
	}
	return pairs, nil
}

// mount makes a folder for each volume, and returns pairs of a mount path and its folder.
// A folder is named after the pod, so the pod's successor finds its data.
func mount(ctx context.Context, c client.Reader, pod *corev1.Pod, volumes string) (pairs []string, _ error) {
	for _, mounted := range pod.Spec.Containers[0].VolumeMounts {
		folder := filepath.Join(volumes, pod.Name, mounted.Name)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		pairs = append(pairs, mounted.MountPath, folder)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		var files corev1.ConfigMap
		key := client.ObjectKey{Namespace: pod.Namespace, Name: volume.ConfigMap.Name}
		err := c.Get(ctx, key, &files)
		for name, text := range files.Data {
			file := filepath.Join(volumes, pod.Name, volume.Name, name)
			err = errors.Join(err, os.WriteFile(file, []byte(text), 0o600))
		}
		if err != nil {
			return nil, err
		}
	}
	return pairs, nil
}
