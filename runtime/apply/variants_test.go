package apply_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// The variants are manifests in YAML's flow style, with slots such as $image. They vary what
// Kubernetes defaults from another field, deprecated twins, one-of groups and the keys of lists.

// A family is the variants of one kind.
type family struct {
	apiVersion, kind string
	// name is a format for a unique word.
	name, body string
	// fixed lists the slots whose change the server may forbid.
	fixed string
	// addition is a patch by another writer that clashes with no variant.
	addition string
	// weight is how many more seeds the kind gets than a simple one.
	weight int
}

const (
	podAddition = `{spec: {template: {spec: {containers: [{name: app, workingDir: /theirs, env: [{name: THEIRS, value: x}]}]}}}}`
	template    = `template: {metadata: {labels: {app: a, tier: b}, $podAnnotations}, spec: {$pod}}`
	jobTemplate = `template: {metadata: {labels: {app: a}, $podAnnotations}, spec: {restartPolicy: Never, $pod}}`
	// No request matches these webhooks, so nothing is ever called.
	inertWebhook = `admissionReviewVersions: [v1], sideEffects: None, $webhookClient, $webhookRules, $webhookPolicy, $webhookMatch`
)

var families = []family{
	{apiVersion: "apps/v1", kind: "Deployment", body: `spec: {$replicas, $selector, $strategy, $pace, ` + template + `}`, fixed: "selector", addition: podAddition, weight: 5},
	{apiVersion: "apps/v1", kind: "StatefulSet", body: `spec: {$replicas, $selector, $statefulStrategy, $management, $retention, $claims, ` + template + `}`, fixed: "selector management claims", addition: podAddition, weight: 2},
	{apiVersion: "apps/v1", kind: "DaemonSet", body: `spec: {$selector, $daemonStrategy, ` + template + `}`, fixed: "selector", addition: podAddition, weight: 1},
	{apiVersion: "apps/v1", kind: "ReplicaSet", body: `spec: {$replicas, $selector, ` + template + `}`, fixed: "selector", addition: podAddition},
	{apiVersion: "v1", kind: "ReplicationController", body: `spec: {$replicas, $plainSelector, template: {metadata: {$podLabels}, spec: {containers: [{name: app, $image}]}}}`, addition: podAddition},
	{apiVersion: "v1", kind: "PodTemplate", body: template},
	{apiVersion: "v1", kind: "Pod", body: `spec: {$grace, containers: [{name: app, $taggedImage, $env, $resources}]}`, fixed: "grace env resources"},
	{apiVersion: "batch/v1", kind: "Job", body: `spec: {$completions, $retries, $suspend, template: {spec: {restartPolicy: Never, containers: [{name: app, $image}]}}}`, fixed: "completions retries image", weight: 1},
	{apiVersion: "batch/v1", kind: "CronJob", body: `spec: {$schedule, $suspend, jobTemplate: {spec: {$completions, $retries, ` + jobTemplate + `}}}`, addition: `{spec: {startingDeadlineSeconds: 99}}`, weight: 1},
	{apiVersion: "v1", kind: "Service", body: `spec: {$exposure, $servicePorts, $affinity, $plainSelector, $traffic}`, fixed: "exposure", addition: `{spec: {publishNotReadyAddresses: true}}`, weight: 5},
	{apiVersion: "networking.k8s.io/v1", kind: "Ingress", body: `spec: {$ingressClass, $routes, $tls}`},
	{apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", body: `spec: {$podSelector, $ingress, $egress, $policyTypes}`, weight: 1},
	{apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", body: `$rules`},
	{apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", body: `$clusterRules`},
	{apiVersion: "rbac.authorization.k8s.io/v1", kind: "RoleBinding", body: `$roleRef, $subjects`, fixed: "roleRef"},
	{apiVersion: "v1", kind: "ServiceAccount", body: `$pullSecrets, $automount`, addition: `{secrets: [{name: theirs}]}`},
	{apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", body: `spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, $range, $metrics, $behavior}`},
	{apiVersion: "policy/v1", kind: "PodDisruptionBudget", body: `spec: {$selector, $budget}`, addition: `{spec: {unhealthyPodEvictionPolicy: AlwaysAllow}}`},
	{apiVersion: "v1", kind: "PersistentVolumeClaim", body: `spec: {$access, $storage, $source}`, fixed: "access storage source"},
	{apiVersion: "v1", kind: "LimitRange", body: `spec: {$limits}`},
	{apiVersion: "v1", kind: "ConfigMap", body: `$data, $immutable`, fixed: "immutable"},
	{apiVersion: "v1", kind: "Secret", body: `$secretData, $secretType, $immutable`, fixed: "secretType immutable"},
	{apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration", body: `webhooks: [{$webhookName, ` + inertWebhook + `}]`},
	{apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration", body: `webhooks: [{$webhookName, $reinvocation, ` + inertWebhook + `}]`},
	{apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", name: "v1.%s.example.com", body: `spec: {group: WORD.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, $backend}`},
	{
		apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", name: "things.%s.example.com",
		body: `spec: {group: WORD.example.com, scope: Namespaced, names: {kind: Thing, plural: things, $names}, $conversion,
			versions: [{name: v1, served: true, storage: true, $subresources, schema: {openAPIV3Schema: {type: object, $properties}}}]}`,
	},
	{apiVersion: "example.com/v1", kind: "Widget", body: `spec: {size: 1, $freeForm}`, addition: `{spec: {theirs: x}}`},
	{apiVersion: "example.com/v1", kind: "Gizmo", body: `spec: {$gizmoSource, $gizmoPorts, $gizmoTags, $gizmoClass}`, fixed: "gizmoClass", addition: `{spec: {note: theirs}}`, weight: 1},
}

// gizmos is a custom kind with defaults, a one-of group, keyed lists and an immutable field.
const gizmos = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gizmos.example.com}, spec: {
	group: example.com, scope: Namespaced, names: {kind: Gizmo, plural: gizmos},
	versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {
		type: object,
		x-kubernetes-validations: [{rule: "!(has(self.git) && has(self.bucket))"}],
		properties: {
			note: {type: string},
			class: {type: string, default: small, x-kubernetes-validations: [{rule: self == oldSelf}]},
			git: {type: object, properties: {repo: {type: string}, branch: {type: string, default: main}}},
			bucket: {type: object, properties: {name: {type: string}}},
			tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
			ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [port, mode], items: {
				type: object, required: [port], properties: {port: {type: integer}, mode: {type: string, default: plain}, name: {type: string}}}}}}}}}}]}}`

// slots has the choices for each slot. The empty one leaves the field out.
var slots = map[string][]string{
	"labels":      {`labels: {app: a}`, `labels: {app: b, tier: c}`},
	"annotations": {``, `annotations: {note: a}`, `annotations: {note: ""}`},

	"pod":            {`$account, $volumes, $init, $security, $placement, $dns, containers: [{name: app, $image, $env, $ports, $probe, $lifecycle, $resources, $args}, $sidecars]`},
	"podAnnotations": {``, `annotations: {checksum: a}`},
	"podLabels":      {`labels: {app: a, tier: b}`, `labels: {app: a, tier: b, version: c}`},
	"account":        {``, `serviceAccountName: a`, `serviceAccountName: b`, `serviceAccount: c`, `serviceAccountName: d, serviceAccount: d`},
	"taggedImage":    {`image: "app:1"`, `image: "app:2"`},
	"image": {
		`image: "app:1"`, `image: "app:2"`, `image: app`, `image: "app:latest"`, `image: "localhost:5000/app"`, `image: "app:1", imagePullPolicy: Always`,
		`image: "app@sha256:` + strings.Repeat("a", 64) + `"`,
	},
	"env": {
		``, `env: [{name: A, value: a}]`, `env: [{name: A}]`, `env: [{name: A, value: a}, {name: B, value: b}]`, `env: [{name: B, value: b}, {name: A, value: a}]`,
		`env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]`, `env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: k}}}]`,
		`env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`, `envFrom: [{secretRef: {name: s}}]`,
	},
	"ports": {
		``, `ports: [{containerPort: 80}]`, `ports: [{name: http, containerPort: 80}]`, `ports: [{name: http, containerPort: 8080}]`,
		`ports: [{name: http, containerPort: 80, protocol: UDP}]`, `ports: [{name: tcp, containerPort: 53}, {name: udp, containerPort: 53, protocol: UDP}]`,
	},
	"probe": {
		``, `readinessProbe: {httpGet: {port: 80}}`, `readinessProbe: {httpGet: {port: http, path: /ready}, periodSeconds: 5}`,
		`readinessProbe: {tcpSocket: {port: 80}}`, `readinessProbe: {exec: {command: [check]}}`, `readinessProbe: {grpc: {port: 80}}`,
	},
	"lifecycle": {``, `lifecycle: {preStop: {exec: {command: [drain]}}}`, `lifecycle: {preStop: {httpGet: {port: 80}}}`, `lifecycle: {preStop: {sleep: {seconds: 5}}}`},
	"resources": {``, `resources: {limits: {cpu: "1"}}`, `resources: {requests: {cpu: "2"}}`, `resources: {requests: {cpu: 100m, memory: 1Gi}, limits: {memory: 1Gi}}`},
	"args":      {``, `args: [a]`, `command: [run], args: [a, b]`},
	"volumes": {
		``, `volumes: [{name: v}]`, `volumes: [{name: v, emptyDir: {}}]`, `volumes: [{name: v, emptyDir: {medium: Memory}}]`, `volumes: [{name: v, configMap: {name: c}}]`,
		`volumes: [{name: v, secret: {secretName: s}}]`, `volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]`, `volumes: [{name: v, hostPath: {path: /data}}]`,
		`volumes: [{name: w, projected: {sources: [{serviceAccountToken: {path: token}}]}}, {name: v, downwardAPI: {}}]`,
	},
	"sidecars": {``, `{name: proxy, image: "proxy:1"}`, `{name: proxy, image: proxy, args: [a]}`, `{name: log, image: "log:1"}`},
	"init":     {``, `initContainers: [{name: setup, image: "setup:1"}]`, `initContainers: [{name: setup, image: setup}]`, `initContainers: [{name: proxy, image: "proxy:1", restartPolicy: Always}]`},
	"security": {
		``, `securityContext: {runAsNonRoot: true}`, `securityContext: {seccompProfile: {type: RuntimeDefault}}`,
		`securityContext: {seccompProfile: {type: Localhost, localhostProfile: p}}`,
	},
	"placement": {``, `nodeSelector: {disk: ssd}`, `nodeSelector: {zone: a}, tolerations: [{operator: Exists}]`, `topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]`},
	"dns":       {``, `hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet`, `dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}`},
	"grace":     {``, `terminationGracePeriodSeconds: 5`},

	"replicas":         {``, `replicas: 0`, `replicas: 3`},
	"selector":         {`selector: {matchLabels: {app: a}}`, `selector: {matchLabels: {app: a}}`, `selector: {matchLabels: {app: a}}`, `selector: {matchExpressions: [{key: tier, operator: Exists}]}`},
	"plainSelector":    {``, `selector: {app: a}`, `selector: {app: a, tier: b}`},
	"pace":             {``, `minReadySeconds: 700, progressDeadlineSeconds: 800`, `paused: true, revisionHistoryLimit: 0`},
	"strategy":         {``, `strategy: {type: Recreate}`, `strategy: {type: RollingUpdate}`, `strategy: {rollingUpdate: {maxSurge: 0}}`, `strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}`},
	"statefulStrategy": {``, `updateStrategy: {type: OnDelete}`, `updateStrategy: {type: RollingUpdate}`, `updateStrategy: {rollingUpdate: {partition: 2}}`},
	"daemonStrategy":   {``, `updateStrategy: {type: OnDelete}`, `updateStrategy: {type: RollingUpdate}`, `updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}`},
	"management":       {`serviceName: a`, `serviceName: a`, `serviceName: a, podManagementPolicy: Parallel`},
	"retention":        {``, `persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}`, `ordinals: {start: 1}`},
	"claims":           {``, ``, `volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`},
	"completions":      {``, `parallelism: 2`, `completions: 1, parallelism: 2`, `completions: 1`, `completions: 3`, `completionMode: Indexed, completions: 2, parallelism: 2`},
	"retries":          {``, `backoffLimit: 0`, `podReplacementPolicy: Failed`, `podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}`},
	"suspend":          {``, `suspend: true`},
	"schedule":         {`schedule: "@daily"`, `schedule: "0 * * * *", timeZone: Etc/UTC, concurrencyPolicy: Forbid`},

	"exposure": {
		``, `type: ClusterIP`, `clusterIP: None`, `type: NodePort`, `type: NodePort, externalTrafficPolicy: Local`, `type: LoadBalancer`,
		`type: LoadBalancer, externalTrafficPolicy: Local`, `type: LoadBalancer, loadBalancerClass: example.com/a`,
		`type: LoadBalancer, allocateLoadBalancerNodePorts: false, loadBalancerSourceRanges: [192.0.2.0/24]`,
		`type: ExternalName, externalName: a.example.com`, `externalIPs: [192.0.2.1]`,
	},
	"servicePorts": {
		`ports: [{port: 80}]`, `ports: [{port: 8080}]`, `ports: [{port: 80, targetPort: http}]`, `ports: [{name: http, port: 80, targetPort: 8080}]`, `ports: [{name: http, port: 8080}]`,
		`ports: [{name: http, port: 80}, {name: https, port: 443}]`, `ports: [{name: http, port: 443}, {name: https, port: 80}]`,
		`ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]`, `ports: [{name: http, port: 80, nodePort: 30010}]`,
	},
	"affinity": {``, `sessionAffinity: ClientIP`, `sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}`},
	"traffic":  {``, ``, `internalTrafficPolicy: Local`, `ipFamilyPolicy: PreferDualStack`, `trafficDistribution: PreferClose`},

	"ingressClass": {``, `ingressClassName: a`},
	"routes": {
		`defaultBackend: {service: {name: a, port: {number: 80}}}`, `defaultBackend: {service: {name: a, port: {name: http}}}`,
		`defaultBackend: {resource: {apiGroup: example.com, kind: Widget, name: a}}`,
		`rules: [{host: a.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]`,
	},
	"tls":         {``, `tls: [{secretName: s, hosts: [a.example.com]}]`},
	"podSelector": {`podSelector: {}`, `podSelector: {matchLabels: {app: a}}`},
	"ingress":     {``, `ingress: [{}]`, `ingress: [{from: [{podSelector: {}}], ports: [{port: 80}]}]`, `ingress: [{from: [{ipBlock: {cidr: 192.0.2.0/24}}]}]`},
	"egress":      {``, `egress: [{}]`, `egress: [{ports: [{port: 53, protocol: UDP}]}]`},
	"policyTypes": {``, ``, `policyTypes: [Egress]`, `policyTypes: [Ingress, Egress]`},

	"rules":        {``, `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`, `rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}, {apiGroups: [apps], resources: [deployments], verbs: [get]}]`},
	"clusterRules": {`$rules`, `rules: [{nonResourceURLs: [/metrics], verbs: [get]}]`, `aggregationRule: {clusterRoleSelectors: [{matchLabels: {none: none}}]}`},
	"roleRef":      {`roleRef: {kind: Role, name: a}`, `roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}`, `roleRef: {kind: ClusterRole, name: none}`},
	"subjects":     {``, `subjects: [{kind: ServiceAccount, name: a}]`, `subjects: [{kind: User, name: a}, {kind: Group, name: b}]`},
	"pullSecrets":  {``, `imagePullSecrets: [{name: a}]`, `imagePullSecrets: [{name: b}]`},
	"automount":    {``, `automountServiceAccountToken: false`, `automountServiceAccountToken: true`},

	"range": {`maxReplicas: 2`, `minReplicas: 5, maxReplicas: 9`},
	"metrics": {
		``, `metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]`,
		`metrics: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "9"}}}]`,
	},
	"behavior": {``, `behavior: {scaleDown: {stabilizationWindowSeconds: 60}}`, `behavior: {scaleUp: {selectPolicy: Min, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}`},
	"budget":   {``, `minAvailable: 1`, `minAvailable: 50%`, `maxUnavailable: 0`},
	"access":   {`accessModes: [ReadWriteOnce]`, `accessModes: [ReadWriteOnce], volumeMode: Block`},
	"storage":  {`resources: {requests: {storage: 1Gi}}`, `resources: {requests: {storage: 2Gi}}, storageClassName: fast`},
	"source":   {``, `dataSource: {kind: PersistentVolumeClaim, name: a}`, `dataSourceRef: {kind: PersistentVolumeClaim, name: a}`},
	// They are for a kind that no variant is admitted against.
	"limits": {`limits: [{type: example.com/thing, max: {cpu: "2"}}]`, `limits: [{type: example.com/thing, min: {cpu: "1"}}, {type: example.com/other}]`},

	"data":       {``, `data: {a: "1"}`, `data: {a: "", b: "2"}`, `binaryData: {a: AA==}`},
	"secretData": {``, `data: {a: MQ==}`, `data: {a: "", b: Mg==}`, `stringData: {a: "3"}`},
	"secretType": {``, `type: Opaque`, `type: example.com/token`},
	"immutable":  {``, ``, `immutable: true`, `immutable: false`},

	"webhookName":   {`name: a.example.com`, `name: b.example.com`},
	"webhookClient": {`clientConfig: {url: "https://unused.invalid"}`, `clientConfig: {service: {namespace: absent, name: a}}`, `clientConfig: {service: {namespace: absent, name: a, port: 8443, path: /a}}`},
	"webhookRules":  {``, `rules: [{apiGroups: [absent.example.com], apiVersions: [v1], resources: [things], operations: [CREATE]}]`},
	"webhookPolicy": {``, `failurePolicy: Ignore, timeoutSeconds: 1`, `matchPolicy: Exact`},
	"webhookMatch":  {``, `namespaceSelector: {matchLabels: {a: b}}`, `matchConditions: [{name: never, expression: "false"}]`},
	"reinvocation":  {``, `reinvocationPolicy: IfNeeded`},
	// These Services do not exist, and no object is ever converted.
	"backend":      {``, `service: {namespace: absent, name: a}, insecureSkipTLSVerify: true`, `service: {namespace: absent, name: b, port: 8443}`},
	"conversion":   {``, `conversion: {strategy: None}`, `conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: absent, name: a}}}}`},
	"names":        {``, `singular: item`, `shortNames: [th], listKind: Things`},
	"subresources": {``, `subresources: {status: {}}`},
	"properties":   {``, `properties: {size: {type: integer, default: 1}}`, `x-kubernetes-preserve-unknown-fields: true`},

	"freeForm":    {``, `values: {a: 1, b: {c: [x]}}`, `values: {b: {}}`, `values: {a: null, b: ""}`, `values: [{name: a}]`, `values: text`},
	"gizmoSource": {``, `git: {repo: a}`, `git: {repo: a, branch: b}`, `bucket: {name: a}`, `bucket: {}`, `git: {}`},
	"gizmoPorts":  {``, `ports: [{port: 1}]`, `ports: [{port: 1, mode: tls, name: a}]`, `ports: [{port: 2}, {port: 1, name: a}]`, `ports: []`},
	"gizmoTags":   {``, `tags: [a, b]`, `tags: [b, a]`, `tags: [c]`, `tags: []`},
	"gizmoClass":  {``, `class: small`, `class: large`},
}

// A variant is a choice for each slot of a family.
type variant struct {
	*family
	choices map[string]string
}

var (
	slotPattern = regexp.MustCompile(`\$\w+`)
	// emptyEntries are what a slot that is left out leaves in a map or list.
	emptyEntries = regexp.MustCompile(`([{\[,])[\s,]*,`)
)

// manifest returns the variant as YAML. It draws the choices that it does not have yet.
func (v variant) manifest(word string, random *rand.Rand) string {
	name := word
	if v.name != "" {
		name = fmt.Sprintf(v.name, word)
	}
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, $labels, $annotations}, %s}", v.apiVersion, v.kind, name, v.body)
	for slotPattern.MatchString(text) {
		text = slotPattern.ReplaceAllStringFunc(text, func(slot string) string {
			if _, drawn := v.choices[slot[1:]]; !drawn {
				v.choices[slot[1:]] = pick(random, slots[slot[1:]])
			}
			return v.choices[slot[1:]]
		})
	}
	return strings.ReplaceAll(emptyEntries.ReplaceAllString(text, "$1"), "WORD", word)
}

// near returns v with some choices left to be drawn again: sometimes one or two, and sometimes most.
func (v variant) near(random *rand.Rand) variant {
	names := slices.Sorted(maps.Keys(v.choices))
	v.choices = maps.Clone(v.choices)
	for range pick(random, []int{2, 4, len(names), 2 * len(names)}) {
		delete(v.choices, pick(random, names))
	}
	return v
}

// mayBeForbidden reports whether the server may forbid a change between v and other.
func (v variant) mayBeForbidden(other variant) bool {
	return slices.ContainsFunc(strings.Fields(v.fixed), func(slot string) bool { return v.choices[slot] != other.choices[slot] })
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
