"""A guarding proxy in front of an MCP server. It relays JSON-RPC messages, and stops at `tools/call`.

client -> relay -> link -> bridge -> stdio or HTTP -> server
            |
           tools -> screen -> gate
"""
