package reconciletest

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A playedKind is a kind whose status [Nodes] set.
type playedKind struct {
	newObject func() client.Object
	// play sets the status of obj. It may write other objects.
	play func(ctx context.Context, c client.Client, obj client.Object, healthy bool) error
	// controller is the kube-controller-manager's name for the controller that writes the kind's status.
	controller string
}

var playedStatefulSets = &playedKind{
	newObject: func() client.Object { return &appsv1.StatefulSet{} },
	play: func(ctx context.Context, c client.Client, obj client.Object, healthy bool) error {
		return playStatefulSet(ctx, c, obj.(*appsv1.StatefulSet), healthy)
	},
	controller: "statefulset",
}

var playedKinds = []*playedKind{
	playedStatefulSets,
	played("deployment", playDeployment),
	played("daemonset", playDaemonSet),
	played("replicaset", playReplicaSet),
	played("replicationcontroller", playReplicationController),
	played("job", playJob),
	played("", playPod),
	played("", playClaim),
}

func played[S any, T interface {
	*S
	client.Object
}](controller string, play func(T, bool)) *playedKind {
	return &playedKind{
		newObject: func() client.Object { return T(new(S)) },
		play: func(_ context.Context, _ client.Client, obj client.Object, healthy bool) error {
			play(obj.(T), healthy)
			return nil
		},
		controller: controller,
	}
}
