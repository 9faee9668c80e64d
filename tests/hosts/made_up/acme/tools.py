from context_lifecycle.hosts.tools import Shell, Write

TOOLS = {"sh": Shell(command="line"), "put": Write(path="to", text="text")}
