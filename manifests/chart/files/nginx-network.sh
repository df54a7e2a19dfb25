# Prints the lines of nginx's server block that depend on the pod's network.
# Arguments: the pod's resolv.conf, and the kernel's list of its IPv6 addresses.
set -euf

resolvers= domain=
while read -r keyword first _ || [ -n "$keyword" ]; do
    case "$keyword $first" in
        "nameserver "*:*) resolvers="$resolvers [$first]" ;;
        "nameserver "*) resolvers="$resolvers $first" ;;
        # The kubelet puts NAMESPACE.svc.CLUSTER_DOMAIN first. nginx itself uses no search list.
        "search "*.svc.*) domain=${first%.} ;;
    esac
done <"$1"
if [ -z "$resolvers" ] || [ -z "$domain" ]; then
    echo "nginx needs cluster DNS, but $1 lacks its nameserver or its search domain" >&2
    exit 1
fi

echo "listen 8080;"
if grep -qs . "$2"; then
    echo "listen [::]:8080;"
fi
echo "resolver$resolvers valid=2s;"
echo "set \$nodes userruntime-nginx-nodes.$domain:8080;"
