// Stops: `docker volume rm` and `prune`, `compose down -v`, `system prune --volumes`
// Lets pass: Removing containers and images
@id("destroy-volumes")
@ask
@reason("This deletes containers' volumes, with the data in them. Leave the volumes out, or get the user's consent.")
@match("docker volume prune -f
        docker compose down -v")
@no_match("docker compose down
           docker image prune -f")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("destroys-volumes") };

// Stops: `destroy`, an `apply` that does not prompt, `state rm`, `kubectl delete` and `drain`, `helm
//   uninstall`, and their kin
// Lets pass: Plans, `kubectl apply`, deleting one pod
@id("change-infrastructure")
@ask
@reason("This destroys infrastructure, or changes it with nobody reading the plan. Show the plan, and get the user's consent.")
@match("terraform apply -auto-approve
        kubectl delete namespace payments
        helm uninstall ledger")
@no_match("terraform plan -destroy
           kubectl delete -f app.yaml --dry-run=client")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("changes-infrastructure") };
