# Makes one transfer and learns how it ended. See README.md.
defmodule Transfer do
  @timeout_ms 15_000 # Longer than lastro's own deadline.

  def settle(transfer, tries) do
    body = :jiffy.encode(%{transfers: [transfer]}) # Every try sends the same id.

    Enum.reduce_while(0..(tries - 1)//1, {:not_sent, ""}, fn attempt, verdict ->
      if attempt > 0, do: Process.sleep(min(50 * 2 ** attempt, 3000))

      case {try_once(body), verdict} do
        {{settled, _} = final, _} when settled in [:applied, :failed] -> {:halt, final}
        # not_sent speaks for its own try, so it never clears the doubt of an earlier one.
        {_, {:unknown, _}} -> {:cont, verdict}
        {unsettled, _} -> {:cont, unsettled}
      end
    end)
  end

  defp try_once(body) do
    case post("/v1/ledger/create_transfers", body) do
      {200, %{"results" => [%{"outcome" => done}]}} when done in ~w(created exists) -> {:applied, ""}
      {200, %{"results" => [%{"outcome" => "failed", "reason" => reason}]}} -> {:failed, reason}
      {200, %{"results" => [%{"reason" => reason}]}} -> {:unknown, reason}
      {_, %{"not_sent" => true, "code" => code}} -> {:not_sent, code}
      # A status proves nothing: a proxy may have given it after the write was applied.
      _ -> {:unknown, "no_answer"}
    end
  end

  # Use your own HTTP client here, with its retries off, since a hidden try hides its doubt.
  # :httpc resends after a 503 with Retry-After, so this speaks plain HTTP itself.
  defp post(path, body) do
    url = URI.parse(System.get_env("LASTRO_URL", "http://127.0.0.1:8080"))
    %{scheme: "http", host: host, port: port} = url

    head = """
    POST #{path} HTTP/1.1\r
    Host: #{host}:#{port}\r
    Authorization: Bearer #{System.fetch_env!("LASTRO_TOKEN")}\r
    Content-Length: #{IO.iodata_length(body)}\r
    Connection: close\r
    \r
    """

    with {:ok, socket} <- :gen_tcp.connect(~c"#{host}", port, [:binary, active: false], @timeout_ms) do
      try do
        :ok = :gen_tcp.send(socket, [head, body])
        <<"HTTP/1.", _, " ", status::binary-3, rest::binary>> = read_all(socket)
        [_headers, json] = String.split(rest, "\r\n\r\n", parts: 2)
        {String.to_integer(status), :jiffy.decode(json, [:return_maps])}
      catch
        :error, _ -> :no_answer
      after
        :gen_tcp.close(socket)
      end
    end
  end

  defp read_all(socket) do
    case :gen_tcp.recv(socket, 0, @timeout_ms) do
      {:ok, bytes} -> bytes <> read_all(socket)
      {:error, _} -> ""
    end
  end
end

[id, debit, credit, amount] = System.argv()
ends = %{debit_account_id: debit, credit_account_id: credit}
transfer = Map.merge(ends, %{id: id, amount: amount, ledger: 1, code: 1})
{verdict, reason} = Transfer.settle(transfer, String.to_integer(System.get_env("TRIES", "6")))
IO.puts(String.trim("#{verdict} #{reason}"))
System.halt(Map.get(%{applied: 0, unknown: 3}, verdict, 1))
